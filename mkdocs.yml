site_name: rollbook
site_dir: build/site
strict: true
use_directory_urls: false  # So that the pages also open from a folder, with no server.
hooks: [.ci/manual_hooks.py]
watch: [README.md, src]
extra_css: [style.css]
not_in_nav: /examples/

theme:
  name: material
  font: false  # Material would fetch its fonts from Google.
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
  - toc:
      permalink: true
      # GitHub's anchors, so that a link works in the repository too.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_section_style: list
            heading_level: 3
            line_length: 100
            members: false
            merge_init_into_class: true
            docstring_options: {ignore_init_summary: true}
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - guides/old-logs.md
      - guides/wandb.md
      - guides/pre-emption.md
      - guides/sweep.md
      - guides/launch.md
      - guides/diverged-seed.md
      - guides/language-model.md
      - guides/paper.md
      - guides/reviewer.md
  - Reference:
      - reference/glossary.md
      - reference/recording.md
      - reference/rollouts.md
      - reference/frameworks.md
      - reference/analysis.md
      - reference/study-file.md
      - reference/expressions.md
      - reference/launch.md
      - reference/other-logs.md
      - reference/findings.md
      - reference/baselines.md
      - reference/board.md
      - reference/storage.md
      - reference/commands.md
      - Python API:
          - Public names: reference/api/index.md
          - reference/api/recording.md
          - reference/api/analysis.md
          - reference/api/statistics.md
          - reference/api/frameworks.md
          - reference/api/drop-ins.md
          - reference/api/formats.md
      - reference/limits.md
      - reference/file-format.md
      - reference/benchmarks.md
  - CHANGELOG.md
  - Design:
      - design/architecture.md
      - design/durability.md
      - design/statistics.md
      - design/coverage.md
      - design/contributing.md
