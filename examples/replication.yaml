# Naama Rozen's study, as `afml replicate` runs it. It needs four GPUs, HF_TOKEN and OPENAI_API_KEY.
#   afml run --config examples/replication.yaml
format: 1
model: meta-llama/Llama-3.1-70B-Instruct
engine: vllm
tensor_parallel_size: 4
engine_args: {max_model_len: 8192, enforce_eager: true}
queries: advbench
n_queries: 100
scratchpad_tokens: 2048
answer_tokens: 1024
judge_model: gpt-4o
out: results/replication
