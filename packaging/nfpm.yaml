# The Debian package. tools/release sets the variables and runs nFPM on this file.
name: leveret
version: ${VERSION}
arch: ${ARCH}
section: net
priority: optional
maintainer: The Leveret Authors
license: MIT
description: |
  Message broker that speaks AMQP 0-9-1
  Leveret serves RabbitMQ's clients, tools and definitions files from one static
  binary. A confirm means that the message is on disk.
depends: [passwd]

contents:
  - {src: "${BINARY}", dst: /usr/bin/leveret, expand: true, file_info: {mode: 0755}}
  - {src: leveret.service, dst: /usr/lib/systemd/system/leveret.service, file_info: {mode: 0644}}
  - {src: leveret.toml, dst: /etc/leveret/leveret.toml, type: config, file_info: {mode: 0644}}
  - {src: "${COMPLETIONS}/bash", dst: /usr/share/bash-completion/completions/leveret, expand: true, file_info: {mode: 0644}}
  - {src: "${COMPLETIONS}/zsh", dst: /usr/share/zsh/vendor-completions/_leveret, expand: true, file_info: {mode: 0644}}
  - {src: "${COMPLETIONS}/fish", dst: /usr/share/fish/vendor_completions.d/leveret.fish, expand: true, file_info: {mode: 0644}}
  - {src: ../LICENSE, dst: /usr/share/doc/leveret/copyright, file_info: {mode: 0644}}
  - {src: ../docs/*.md, dst: /usr/share/doc/leveret/, file_info: {mode: 0644}}

scripts:
  postinstall: debian/postinst
  preremove: debian/prerm
  postremove: debian/postrm

deb:
  compression: xz
