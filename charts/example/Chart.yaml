apiVersion: v2
name: example
description: An agent's own chart, with assent added by its named templates
version: 0.1.0
dependencies:
  - { name: assent, version: 0.1.0, repository: "file://../assent" }
