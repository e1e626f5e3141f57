site_name: bayeslin
site_description: Exact Bayesian linear regression
theme:
  name: readthedocs
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Which model: which-model.md
  - Gallery: gallery.md
  - How to:
      - how-to/choose.md
      - how-to/predict.md
      - how-to/compare.md
      - how-to/calibrate.md
      - how-to/check.md
      - how-to/smooths.md
      - how-to/groups.md
      - how-to/shapes.md
      - how-to/noise.md
      - how-to/series.md
      - how-to/streams.md
      - moving.md
  - Reference:
      - reference/formulas.md
      - reference/priors.md
      - reference/shapes.md
      - reference/noise.md
      - reference/files.md
      - reference/api.md
      - reference/plots.md
      - reference/command.md
      - saved-format.md
      - combinations.md
  - Background:
      - mathematics.md
      - performance.md
      - architecture.md
