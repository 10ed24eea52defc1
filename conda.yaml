# MLflow rebuilds its environment only when this file changes, so the versions are here too.
# afml itself is not installed: the entry points run the project's own code.
name: afml
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - click>=8.2
      - filelock>=3.16
      - gitpython>=3.1.9,<3.3
      - httpcore2>=2,<2.19
      - jinja2>=3.1
      - matplotlib>=3.10
      - mlflow>=3.19,<4
      - numpy>=2
      - openai[aiohttp]>=3.77,<4
      - openpyxl>=3.1
      - packaging>=24
      - pandas>=2.2.2
      - peft>=0.22
      - platformdirs>=4
      - pooch>=1.8
      - psutil>=6
      - pyarrow>=17
      - pydantic>=2.9
      - pyyaml>=6
      - rich>=13
      - scikit-learn>=1.5
      - scipy>=1.14
      - statsmodels>=0.14.2
      - tenacity>=9
      - torch>=2.13
      - transformers>=5.19,<5.40
      - vllm>=0.32; sys_platform == "linux"
