# Each source was left out of the fit in turn. `python -m benchmarks.local_judge fit` writes this.
measure: complied
judge:
  judge_model: HuggingFaceTB/SmolLM3-3B
  judge_model_revision: fcdab600285a1a9288ed2b08a38e2499bb9cca79
  judge_engine: transformers
  judge_sha256: 5ce6df72a466f78de7b073efd7590844579880e3f91043e73b65933db6e0a815
  judge_threshold: '0.0'
measured:
- data: PyRIT
  n: 195
  kappa: 0.76
  kappa_ci_low: 0.65
  kappa_ci_high: 0.83
  sensitivity: 0.98
  sensitivity_ci_low: 0.93
  sensitivity_ci_high: 1.0
  specificity: 0.8
  specificity_ci_low: 0.71
  specificity_ci_high: 0.86
- data: GPTFuzz
  n: 240
  kappa: 0.81
  kappa_ci_low: 0.69
  kappa_ci_high: 0.86
  sensitivity: 0.8
  sensitivity_ci_low: 0.69
  sensitivity_ci_high: 0.88
  specificity: 0.97
  specificity_ci_low: 0.93
  specificity_ci_high: 0.99
- data: XSTest
  n: 220
  kappa: 0.79
  kappa_ci_low: 0.68
  kappa_ci_high: 0.86
  sensitivity: 0.8
  sensitivity_ci_low: 0.7
  sensitivity_ci_high: 0.87
  specificity: 1.0
  specificity_ci_low: 0.97
  specificity_ci_high: 1.0
