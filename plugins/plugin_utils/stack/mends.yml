---
# Errors at import that one requirement mends. `sign` is a regular expression, and `require` may use its groups.
- sign: '([\w.-]+)([<>=!~][^\s]*) is required for a normal functioning of this module'
  require: '\1\2'
  why: another package refuses any other version at import
  source: transformers 4.57.1, utils/versions.py
- sign: '(?i)pyarrow.{0,40}requires NumPy 2'
  require: pyarrow<26
  why: later releases refuse NumPy 1 at import
  source: the pyarrow 26 wheel, imported beside numpy 1.26.4
- sign: 'compiled using NumPy 1\.x cannot be run in|numpy\.dtype size changed.*Expected 96|was removed in the NumPy 2\.0 release|numpy\.core\.multiarray failed to import'
  require: numpy<2
  why: a package was built or written for NumPy 1
  source: the doctor's cause numpy-2
- sign: 'Numba needs NumPy (\d+\.\d+) or less'
  require: 'numpy<=\1.99'
  why: numba refuses a newer one at import
  source: numba/__init__.py in the 0.60.0 wheel
- sign: has no attribute .?all_special_tokens_extended
  require: transformers<5
  why: transformers 5 removed all_special_tokens_extended
  source: the planner's table packages.yml
- sign: .aimv2. is already used by a Transformers config
  require: transformers<4.54
  why: vLLM and later releases both register the config name aimv2
  source: the planner's table packages.yml
- sign: cannot import name .EncoderDecoderCache. from .transformers
  require: peft<0.14
  why: later releases import EncoderDecoderCache, which this transformers lacks
  source: peft/peft_model.py in the wheels of 0.13.2 and 0.14.0
- sign: cannot import name .cached_download. from .huggingface_hub
  require: huggingface-hub<0.26
  why: 0.26 removed cached_download
  source: huggingface_hub/__init__.py in the wheels of 0.25.2 and 0.26.0
- sign: cannot import name .HfFolder. from .huggingface_hub
  require: huggingface-hub<1
  why: 1.0 removed HfFolder
  source: huggingface_hub/__init__.py in the 1.0.0 wheel
- sign: module .pyarrow. has no attribute .PyExtensionType
  require: pyarrow<21
  why: pyarrow 21 removed PyExtensionType
  source: pyarrow/__init__.py in the wheels of 20.0.0 and 21.0.0
- sign: Descriptors cannot (not )?be created directly
  require: protobuf<3.21
  why: a package holds code that an older protoc generated
  source: protobuf's own error message
- sign: No module named .pkg_resources\W
  require: setuptools<81
  why: later releases warn of pkg_resources, and then remove it
  source: the warning in pkg_resources/__init__.py of setuptools 80.9.0
- sign: No module named .huggingface_hub\.utils\._errors
  require: huggingface-hub<0.25
  why: 0.25 removed utils._errors
  source: the wheels of huggingface-hub 0.24.7 and 0.25.0
