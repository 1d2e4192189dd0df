# A version never changes. To change `settings`, edit a copy of this file and run
#   whyserve model configure NAME --settings COPY
format_version: 2
source: torch Function
settings:
  threshold: null
  positive_class: null
  adverse: null
  background: 100
  groups: {}
  display_names: {}
  reason_codes: {}
family: torch
task: binary
labels:
- cat
- dog
label_type: str
link: softmax
link_slope: 1.0
exact_trees: false
reference_rows: 2
background_rows: 0
columns: []
image:
  channels: 3
  height: 8
  width: 8
  preprocessing:
    resize:
    - 8
    - 8
    interpolation: bilinear
    mean:
    - 0.5
    std:
    - 0.25
    crop_rounds_down: false
network:
  layers:
  - name: stem.0
    shape:
    - 4
    - 8
    - 8
  - name: stem.1
    shape:
    - 4
    - 8
    - 8
  - name: stem.2
    shape:
    - 4
    - 8
    - 8
  - name: stem.3
    shape:
    - 4
    - 4
    - 4
  - name: stem
    shape:
    - 4
    - 4
    - 4
  - name: branch
    shape:
    - 4
    - 4
    - 4
  - name: fn.relu_1
    shape:
    - 4
    - 4
    - 4
  default_layer: fn.relu_1
  obstacles: {}
files:
  checks.safetensors: a7c69f8c75415269a0a2efd1750d179ab20c51d1d43de315c18d5673e6178876
  reference.safetensors: 4d288eb22d4b39cbc1dfc7e53d4ccef291048c07ee08d7de81599720aec9febe
  network.safetensors: 5c33a5cd9580fb790ebc9d40596b05e828d7423704ab94442da227a17fe1648b
digest: 'cdb435657cbba7050eca60589b3d02c35cc60eeef35d5db98e81fe93efbbfce6'
