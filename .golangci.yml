version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [copyloopvar, errorlint, gocritic, misspell, nolintlint, unconvert, usetesting, wastedassign]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
