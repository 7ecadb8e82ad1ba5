# conda env create -f environment.yml && conda activate miml
# The same requirements as pyproject.toml; a test keeps the two in step.
name: miml
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - beautifulsoup4>=4.12
  - cloudpickle>=3.0
  - filelock>=3.13
  - joblib>=1.4
  - numba>=0.61
  - numpy>=2.0
  - pandas>=2.2
  - platformdirs>=4.0
  - psutil>=5.9
  - requests>=2.32
  - scikit-learn>=1.6
  - scipy>=1.15
  - skops>=0.13
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - typing-extensions>=4.10
  - urllib3>=2.0
  - furo>=2025.9.25
  - ipykernel>=6.29
  - matplotlib-base>=3.9
  - myst-nb>=1.3
  - papermill>=2.6
  - sphinx>=8.2
  - defusedxml>=0.7
  - h5py>=3.11
  - openpyxl>=3.1
  - pyarrow>=17
  - distributed>=2024.8
  - jupyterlab>=4.2
  - mypy>=1.11
  - nbval>=0.11
  - pytest>=8.3
  - pytest-xdist>=3.8
  - ruff>=0.8
  - pip
  - pip:
      - --editable .
