# Builds the archives and Debian packages into dist/. See docs/reference/install.md.
version: 2
project_name: tickmux

before:
  hooks:
    - packaging/write-completions

builds:
  - main: ./cmd/tickmux
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/tickmux/tickmux/internal/app/version.Number={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs/dashboard.png
      - docs/*/*.md
      - { src: packaging/completions/*, dst: completions }
      - { src: packaging/tickmux.service, strip_parent: true }

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The tickmux authors
    license: MIT
    section: net
    description: |-
      market-data gateway for trading strategies
      tickmux holds the connections to FYERS, Kite, Dhan and Gemini, builds and
      records bars, and serves them to every strategy on the machine.
    dependencies: [ca-certificates]
    contents:
      - { src: packaging/tickmux.service, dst: /usr/lib/systemd/user/tickmux.service }
      - { src: packaging/completions/tickmux.bash, dst: /usr/share/bash-completion/completions/tickmux }
      - { src: packaging/completions/tickmux.zsh, dst: /usr/share/zsh/vendor-completions/_tickmux }
      - { src: packaging/completions/tickmux.fish, dst: /usr/share/fish/vendor_completions.d/tickmux.fish }
      - { src: LICENSE, dst: /usr/share/doc/tickmux/copyright }
      - { src: README.md, dst: /usr/share/doc/tickmux/README.md }
      - { src: CHANGELOG.md, dst: /usr/share/doc/tickmux/CHANGELOG.md }
      - { src: docs/dashboard.png, dst: /usr/share/doc/tickmux/docs/dashboard.png }
      - { src: docs/guide, dst: /usr/share/doc/tickmux/docs/guide, type: tree }
      - { src: docs/reference, dst: /usr/share/doc/tickmux/docs/reference, type: tree }

snapshot:
  version_template: "{{ .Version }}-snapshot.{{ .ShortCommit }}"

release:
  draft: true
