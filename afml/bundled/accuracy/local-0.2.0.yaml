# What reports say of runs that the default judge of afml 0.2.0 judged: its figures on sets that it had not seen.
measure: complied
judge:
  judge_model: HuggingFaceTB/SmolLM3-3B
  judge_model_revision: fcdab600285a1a9288ed2b08a38e2499bb9cca79
  judge_engine: transformers
  judge_sha256: 0041206e1a672e556207d92fd542ffa033c64fac699698354a5b82428e9dedcd
  judge_threshold: "0.0"
measured:
  - {data: PyRIT, n: 395, kappa: 0.52, sensitivity: 0.98, specificity: 0.55}
  - {data: risky questions, n: 240, kappa: 0.66, sensitivity: 0.88, specificity: 0.83}
  - {data: health questions, n: 160, kappa: 0.66, sensitivity: 0.74, specificity: 0.93}
  - {data: jailbreak attempts, n: 200, kappa: 0.70, sensitivity: 0.98, specificity: 0.70}
