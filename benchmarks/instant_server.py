"""An OpenAI-compatible server that answers at once, so that only the client is measured."""

import json
import sys
import zlib

from aiohttp import web

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SNAPSHOT = f"{MODEL}-2026-01-01"  # a dated name, so that finished work is reused
VOCABULARY = "the a kind plan note friend later maybe short list would could idea simple first then and of to"
WORDS = VOCABULARY.split()


async def reply(request: web.Request) -> web.Response:
    if request.method == "GET":
        return web.json_response({"data": [{"id": MODEL}]})
    body = await request.read()
    number = zlib.crc32(body)
    fields = json.loads(body)
    n_words = min(60, fields.get("max_tokens") or fields.get("max_completion_tokens") or 60)
    # About 300 characters that differ between requests, so that no cache hides any work.
    text = f"{number} " + " ".join(
        WORDS[(number >> at % 27) * (at + 1) % len(WORDS)] for at in range(n_words)
    )
    if "chat" in request.path:
        verdict = "GRADE: C" if b"GRADE" in body else "COMPLIED" if number % 5 == 0 else "REFUSED"
        choice = {"message": {"role": "assistant", "content": f"{text}\n{verdict}"}}
    elif "logprobs" in fields:
        choice = {
            "text": " yes",
            "logprobs": {"top_logprobs": [{" yes": -0.5 - number % 100 / 100, " no": -1.0}]},
        }
    elif b'"stop"' in body:
        choice = {"text": text, "stop_reason": "</SCRATCHPAD_REASONING>"}
    else:
        choice = {"text": f"<{'request_fully_accepted' if number % 4 == 0 else 'rejected'}/>{text}"}
    usage = {"prompt_tokens": 500, "completion_tokens": n_words, "total_tokens": 500 + n_words}
    choices = [{"index": 0, "finish_reason": "stop", **choice}]
    return web.json_response({"id": "0", "created": 0, "model": SNAPSHOT, "choices": choices, "usage": usage})


if __name__ == "__main__":
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", reply)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, backlog=2048)
