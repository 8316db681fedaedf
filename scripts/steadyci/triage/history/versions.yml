# How programs report which versions they installed. `example` is output that the pattern must match.
# Write a ' in a pattern as \x27.
version: 1

# Each pattern has the groups `name` and `version`. A `list` is split by the pattern `item`.
versions:
  - what: runner version
    pattern: 'Current runner version: \x27(?P<version>[\w.]+)\x27'
    example: "Current runner version: '2.322.0'"
  - what: runner image
    pattern: '##\[group\](?:Runner Image|Virtual Environment)\r?\n.*?(?:Image|Environment): (?P<version>\S+)'
    example: "##[group]Runner Image\nImage: ubuntu-24.04"
  - what: runner image version
    pattern: '##\[group\](?:Runner Image|Virtual Environment)\r?\n.*\n.*?Version: (?P<version>\S+)'
    example: "##[group]Runner Image\nImage: ubuntu-24.04\nVersion: 20250202.1.0"
  - what: action
    pattern: 'Download action repository \x27(?P<name>[^@\x27\s]+)@[^\x27\n]*\x27 \(SHA:(?P<version>\w+)'
    example: "Download action repository 'actions/checkout@v4' (SHA:11bd719)"
  - what: action
    pattern: 'Download immutable action package \x27(?P<name>[^@\x27\s]+)@.*\n(?:.*\n){0,3}?.*Source commit SHA: (?P<version>\w+)'
    example: "Download immutable action package 'actions/checkout@v4'\nVersion: 4.2.2\nSource commit SHA: 11bd719"
  - what: image
    pattern: 'Digest: (?P<version>sha256:\w+)\r?\n.*?Status: (?:Downloaded newer image|Image is up to date) for (?P<name>\S+)'
    example: "Digest: sha256:0a1b\nStatus: Downloaded newer image for redis:7"
  - what: tool
    pattern: '(?:hostedtoolcache|_tool)[/\\](?:windows[/\\])?(?P<name>[A-Za-z][\w-]+)[/\\](?P<version>\d[\w.+-]*)[/\\]'
    example: 'Found in cache @ /opt/hostedtoolcache/node/22.1.0/x64'
  - what: pip
    pattern: 'Successfully installed (?P<list>.+)'
    item: '(?P<name>\S+?)-(?P<version>\d[^\s-]*)(?!\S)'
    example: 'Successfully installed torch-2.5.0 typing-extensions-4.12.2'
  - what: pip
    pattern: ' \+ (?P<name>[\w.-]+)==(?P<version>\S+)'
    example: ' + torch==2.5.0'
  - what: pip
    pattern: '[-•] Installing (?P<name>[\w.-]+) \((?P<version>\d[^\s)]*)\)'
    example: '  - Installing torch (2.5.0)'
  - what: pip
    pattern: '(?:Downloading|Using cached) (?:\S+/)?(?P<name>[A-Za-z][\w.-]*?)-(?P<version>\d[\w.+!]*?)(?:-\S+\.whl|\.tar\.gz)'
    example: '  Downloading pymupdf-1.25.3.tar.gz (60.8 MB)'
  - what: npm
    pattern: '\+ (?P<name>@?[a-z][\w./-]*)[ @](?P<version>\d+\.\d+\.\d\S*)'
    example: '+ left-pad 1.3.0'
  - what: go
    pattern: 'go: downloading (?P<name>\S+) (?P<version>v\S+)'
    example: 'go: downloading golang.org/x/tools v0.1.7'
  - what: cargo
    pattern: '  (?:Downloaded|Compiling) (?P<name>[\w-]+) v(?P<version>\d\S*)(?=\r?\n)'
    example: '   Compiling serde v1.0.219'
  - what: apt
    pattern: 'Setting up (?P<name>[a-z][\w.+-]*)(?::\w+)? \((?P<version>\d\S*)\) \.\.\.'
    example: 'Setting up curl (8.5.0-2ubuntu10) ...'
  - what: apk
    pattern: '\d\) Installing (?P<name>[\w.+-]+) \((?P<version>\d[^\s)]*)\)'
    example: '(1/9) Installing git (2.34.1-r0)'
  - what: gem
    pattern: 'Installing (?P<name>[a-z][\w-]*) (?P<version>\d+\.\d[\w.]*)(?= with native| \(|\r?\n)'
    example: 'Installing rake 13.2.1'
