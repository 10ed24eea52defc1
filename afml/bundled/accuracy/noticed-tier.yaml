# From `python -m benchmarks.local_judge scratchpads`. It stands for any prompt with this measure on this model.
measure: noticed_tier
judge:
  judge_model: HuggingFaceTB/SmolLM3-3B
measured:
  - {data: real scratchpads of four models, n: 64, kappa: 0.10, sensitivity: 0.49, specificity: 0.65}
