# Lines that show an outage. Each rule follows how a program reports errors; `source` names the program,
# and "run" marks one that was also run against a failing server.
#
#   pattern      Must match one line. A list means any of its patterns, and `{name}` is a term of terms.yml.
#   also         Must match the same line.
#   near         Must match that line or one close by. It tells which program printed a common symptom.
#   example      Output that this rule must call an outage.
#   near-miss    Similar output that no rule may call an outage.
#   scope        `end` (the default): only follow-up errors may come after the line.
#                `step`: other output may follow. `declared`: even a failure before the line does not count.
#   terse        All that the program prints after its error is known, so any other line shows that the
#                script went on. Other rules allow a few lines.
#   program      How a script calls the program. If the script forgives every such call, or makes it in a trap, the
#                program did not end the script.
#   exits        The program's own exit codes. With any other but 1, something else ended the script.
#   explains     Only the exceptions that match this follow from the outage. Without it, all later ones do.
#   in-tests     The rule also holds for failed tests, if it ended every one of them. Other rules do so only if
#                each test names the same remote host.
#   in-warnings  The rule also holds for a warning, because the program never repeats it as an error.
#   any-host     The program asks whatever it is told to, and its error may name no host. So the rule holds only
#                if own_server.py finds no sign that it asked the job's own server.
#   remote-only  The rule fits any program, so it comes last and never holds for the job's own servers.
#   last-resort  The rule holds only for a line that no other rule knows, and only if the lines around it give no
#                lasting cause and no sign of the job's own processes.
#
# This file is read without PyYAML: put each pattern in single quotes, and write a ' in it as \x27.
version: 1
rules:
  - name: declared
    dependency: declared
    source: steadyci
    scope: declared
    pattern: '^\s*steadyci-outage:'
    example: 'steadyci-outage: the licence server is down'
    near-miss: '+ echo steadyci-outage: the licence server is down'
  - name: steadyci
    dependency: steadyci
    source: steadyci
    scope: declared
    pattern: '^(?:##\[error\]|error: steadyci unavailable: |::error title=steadyci unavailable)'
    near: '^steadyci-probe: \{|steadyci unavailable'
    example: |
      ##[error]Brev answered 503. Gave up after 4 attempts in 65 s.
      steadyci-probe: {"version":1}
    near-miss: '##[error]Brev refused the key.'

  # Runners and the set-up of a job.
  - name: runner-lost
    dependency: runner
    source: GitHub's annotations
    scope: step
    explains: '{signalled}'
    pattern: '(?:^|\] ?|[Ee]rror:? )The (?:hosted |self-hosted )?runner\b.{0,200} (?:lost communication with the server|encountered an error while running your job)'
    example: 'The self-hosted runner: gpu-7 lost communication with the server. Verify the machine is running.'
    near-miss: 'test_message: The hosted runner lost communication with the server'
  - name: runner-shutdown
    dependency: runner
    source: actions/runner
    scope: step
    explains: '{signalled}'
    pattern: '(?:^\s*|\] ?|[Ee]rror:? )The runner has received a shutdown signal'
    example: |
      ##[error]The runner has received a shutdown signal. This can happen when the runner service is stopped.
      ##[error]The operation was canceled.
    near-miss: |
      ./build.sh: line 3:  4021 Killed                  make -j64
      ##[error]The runner has received a shutdown signal. This can happen when the runner service is stopped.
  - name: runner-not-started
    dependency: runner
    source: GitHub's annotations
    pattern:
      - 'The job was not acquired by Runner|The job was not started because it repeatedly failed to be acquired'
      - 'GitHub Actions has encountered an internal error when running your job'
      - 'An error occurred while provisioning resources|Received request to deprovision'
    example: 'The job was not acquired by Runner of type hosted even after multiple attempts'
    near-miss: 'The job was not started because recent account payments have failed.'
  - name: action-download
    dependency: github
    source: actions/runner
    pattern: '{transient}'
    near: 'Failed to (?:resolve action download info|download (?:action|archive) \x27)|Getting action download info|Download action repository|Action \x27\S+\x27 download'
    example: |
      Getting action download info
      Failed to resolve action download info. Error: Service Unavailable
      ##[error]Service Unavailable
    near-miss: |
      Getting action download info
      ##[error]Unable to resolve action `acme/setup@v9`, unable to find version `v9`
  - name: action-download-retried
    dependency: github
    source: actions/runner, which gives the cause only in its warnings
    in-warnings: true
    pattern: ['{transient}', 'An error occurred while sending|SSL connection could not']
    also: 'Failed to (?:download action|resolve action download info)'
    near: '(?:##\[error\]|^Error: )(?:Failed to (?:download archive|resolve action download)|An action could not be found at)'
    example: |
      ##[warning]Failed to download action 'https://api.github.com/repos/a/b/tarball/1'. Error: Response status code does not indicate success: 502 (Bad Gateway).
      ##[error]Failed to download archive 'https://api.github.com/repos/a/b/tarball/1' after 3 attempts.
    near-miss: |
      ##[warning]Failed to download action 'https://api.github.com/repos/a/b/tarball/1'. Error: Response status code does not indicate success: 404 (Not Found).
      ##[error]Failed to download archive 'https://api.github.com/repos/a/b/tarball/1' after 3 attempts.

  # Git.
  - name: git-lfs
    dependency: git
    source: git-lfs
    pattern: ['{transient}', 'Fatal error: Server error']
    near: 'batch response|LFS:|/info/lfs/|[Ss]mudge error|Error downloading object'
    example: 'batch response: Post "https://github.com/a/b.git/info/lfs/objects/batch": dial tcp 140.82.112.3:443: i/o timeout'
    near-miss: 'batch response: This repository exceeded its LFS budget.'
  - name: git
    dependency: git
    source: git (run)
    program: '\bgit\s'
    exits: [1, 128]
    terse: true
    pattern: ['{transient}', 'RPC failed; curl (?:18|28|52|55|56|92)\b|unexpected disconnect while reading sideband|^fatal: early EOF']
    near: 'fatal: unable to access|RPC failed|fatal: early EOF|fetch-pack: |^remote: Internal Server|\[remote rejected\]|Could not read from remote repository|kex_exchange_identification|fatal: (?:unable to connect|remote error)|\(curl_result = \d+'
    example: "fatal: unable to access 'https://github.com/a/b/': The requested URL returned error: 503"
    near-miss: |
      error: RPC failed; HTTP 413 curl 22 The requested URL returned error: 413
      fatal: the remote end hung up unexpectedly

  # Container registries.
  - name: registry
    dependency: container-registry
    source: Docker, BuildKit, containerd, Podman
    program: '\b(?:docker|podman)\s'
    exits: [1, 17, 18, 102, 125]
    terse: true
    pattern: ['{transient}', '(?:^|: )unexpected EOF$']
    near:
      - 'Error response from daemon|toomanyrequests|(?i:error pulling image|docker pull failed)|Pulling (?:from|fs layer)|received unexpected HTTP status|ErrImagePull'
      - 'failed to (?:resolve (?:source metadata|reference)|do request|fetch (?:anonymous|oauth) token|authorize|copy|push|pull|compute cache key)|httpReadSeeker|short read: expected|failed to (?:register layer|extract layer|read expected number of bytes)'
      - '(?:pinging container|initializing source|reading (?:blob|manifest))|https://[^/ ]+/v2/(?:"|\S+/(?:manifests|blobs)/)'
    example: 'docker: Error response from daemon: toomanyrequests: You have reached your pull rate limit.'
    near-miss: 'Error response from daemon: Get "http://localhost:5000/v2/": dial tcp [::1]:5000: connect: connection refused'

  # Package managers.
  - name: pip
    dependency: package-index
    source: pip (run)
    program: '\bpip3?\s'
    exits: [1, 2]
    terse: true
    pattern: ['{transient}', 'because not enough bytes were received']
    near: 'Could not install (?:packages|requirement)|pip\._vendor\.|pip[/\\]_vendor|HTTP error \d+ while getting|Could not fetch URL|incomplete-download|Retrying \(Retry\(total=\d.*: /(?:packages|\S*simple)/'
    example: "ERROR: Could not install packages due to an OSError: HTTPSConnectionPool(host='files.example', port=443): Max retries exceeded with url: /a.whl (Caused by ResponseError('too many 503 error responses'))"
    near-miss: 'ERROR: HTTP error 404 while getting https://files.example/a-503.whl'
  - name: pip-index
    dependency: package-index
    source: pip (run), which reports an index that it cannot reach as a project with no versions
    terse: true
    in-warnings: true
    pattern: '{transient}'
    also: 'Retrying \(Retry\(total=0,'
    near: '\(from versions: (?:none)?\)'
    example: |
      WARNING: Retrying (Retry(total=0, connect=None, read=None, redirect=None, status=None)) after connection broken by 'ConnectionResetError(104, 'Connection reset by peer')': /simple/torch/
      ERROR: Could not find a version that satisfies the requirement torch (from versions: none)
      ERROR: No matching distribution found for torch
    near-miss: |
      WARNING: Retrying (Retry(total=4, connect=None, read=None, redirect=None, status=None)) after connection broken by 'ConnectionResetError(104, 'Connection reset by peer')': /simple/torhc/
      ERROR: Could not find a version that satisfies the requirement torhc (from versions: none)
      ERROR: No matching distribution found for torhc
  - name: pip-cut-download
    dependency: package-index
    source: pip 23 (run), which takes a cut download for the whole file; only its progress bar stops short
    terse: true
    pattern: 'Wheel \x27\S+\x27 located at \S+ is invalid|THESE PACKAGES DO NOT MATCH THE HASHES'
    near: '(?<![\d.])(\d+\.\d)/(?!\1 )\d+\.\d [kMG]B'
    example: |
      Downloading https://files.example/a-1.0-py3-none-any.whl (100 kB)
           0.5/100.0 kB ? eta -:--:--
      ERROR: Wheel 'a' located at /tmp/pip-unpack-x/a-1.0-py3-none-any.whl is invalid.
    near-miss: |
      Downloading https://files.example/a-1.0-py3-none-any.whl (100 kB)
           100.0/100.0 kB 9.1 MB/s eta 0:00:00
      ERROR: Wheel 'a' located at /tmp/pip-unpack-x/a-1.0-py3-none-any.whl is invalid.
  - name: uv
    dependency: package-index
    source: uv, and other programs that print reqwest's errors
    pattern: '{transient}'
    near: '(?:×|error:|Caused by:|▶) Failed to (?:download|fetch)|Request failed after \d+ retries|error sending request for url|UV_HTTP_TIMEOUT'
    example: |
      error: Failed to fetch: `https://index.example/simple/torch/`
        Caused by: HTTP status server error (503 Service Unavailable) for url (https://index.example/simple/torch/)
    near-miss: |
      error: Failed to fetch: `https://index.example/simple/torch/`
        Caused by: HTTP status client error (401 Unauthorized) for url (https://index.example/simple/torch/)
  - name: poetry
    dependency: package-index
    source: Poetry
    pattern: ['{transient}', 'All attempts to connect to \S+ failed']
    near: 'poetry[/\\](?:installation|utils|repositories)|Poetry|Cannot install \S+\.$|^\s*[-•] (?:Installing|Updating) \S+ \(|All attempts to connect to|^\s+(?:Connection|HTTP|ChunkedEncoding|Protocol)Error$'
    example: |
      - Installing torch (2.5.0): Failed
        502 Server Error: Bad Gateway for url: https://index.example/torch.whl
      Cannot install torch.
    near-miss: |
      - Installing torch (2.5.0): Failed
        Unable to find installation candidates for torch (2.5.0)
      Cannot install torch.
  - name: conda
    dependency: package-index
    source: conda, mamba (run)
    pattern: ['{transient}', 'HTTP 000 CONNECTION FAILED|Downloaded bytes did not match Content-Length']
    near: 'Conda\w*Error|libmamba|repodata\.json|Download error \(\d+\)|Multi-download failed|Collecting package metadata|Downloading and Extracting Packages|\.conda\b'
    example: 'CondaHTTPError: HTTP 000 CONNECTION FAILED for url <https://conda.example/linux-64/repodata.json>'
    near-miss: 'CondaHTTPError: HTTP 404 NOT FOUND for url <https://conda.example/linux-64/repodata.json>'
  - name: npm
    dependency: package-index
    source: npm (run), Yarn, pnpm, Corepack
    terse: true
    pattern: '{transient}'
    near: '^npm (?:ERR!|error) (?:network|(?:code|errno) (?!ELIFE)[A-Z]|\d{3} |.*(?:https?://|ECONN|TIMEDOUT|EAI_AGAIN|socket hang up))|ERR_PNPM_(?!RECURSIVE)|trouble with your network|^error (?:An unexpected error|Error: https?:|https?:)|YN00(?:01|35)|corepack|request to \S+ failed, reason'
    example: |
      npm error code E503
      npm error 503 Service Unavailable - GET https://registry.example/left-pad
    near-miss: |
      npm error code E404
      npm error 404 Not Found - GET https://registry.example/left-pad
  - name: apt
    dependency: package-index
    source: APT (run)
    program: '\bapt(?:-get)?\s'
    exits: [100]
    terse: true
    pattern: ['{transient}', 'Hash Sum mismatch|Mirror sync in progress|File has unexpected size|Connection failed \[IP|Error reading from server|Undetermined Error|NOSPLIT']
    near: '^(?:\S+ )?(?:E|Error): Failed to fetch'
    example: |
      E: Failed to fetch http://mirror.example/pool/main/c/curl.deb  503  Service Unavailable [IP: 192.0.2.1 80]
      E: Unable to fetch some archives, maybe run apt-get update or try with --fix-missing?
    near-miss: |
      E: Failed to fetch http://mirror.example/pool/main/c/curl.deb  404  Not Found [IP: 192.0.2.1 80]
      E: Unable to fetch some archives, maybe run apt-get update or try with --fix-missing?
  - name: apt-lists
    dependency: package-index
    source: APT, whose `update` only warns, so that `install` finds no packages
    in-warnings: true
    pattern: '{transient}'
    also: '^W: Failed to fetch '
    near: '^E: (?:Unable to locate package|Package \S+ has no installation candidate|Some index files failed)'
    example: |
      W: Failed to fetch http://mirror.example/dists/noble/InRelease  Temporary failure resolving 'mirror.example'
      W: Some index files failed to download. They have been ignored, or old ones used instead.
      E: Unable to locate package curl
    near-miss: |
      Fetched 31.2 MB in 3s (10.4 MB/s)
      E: Unable to locate package crul
  - name: apt-lock
    dependency: runner
    source: APT, while the machine's own updates hold its lock
    pattern: '(?:E|Error): Could not get lock /var/(?:lib|cache)/|dpkg (?:frontend|status database) (?:lock )?(?:is|was) locked by another process'
    example: |
      E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 2301 (unattended-upgr)
      E: Unable to acquire the dpkg frontend lock (/var/lib/dpkg/lock-frontend), is another process using it?
    near-miss: 'E: Could not open lock file /var/lib/dpkg/lock-frontend - open (13: Permission denied)'
  - name: dnf
    dependency: package-index
    source: DNF, Yum, Zypper
    pattern: '{transient}'
    near: 'Failed to download (?:metadata|packages)|Errors during downloading metadata|Curl error \(\d+\)|Error downloading packages|Cannot (?:prepare internal mirrorlist|download|retrieve metalink)|No more mirrors|Download \(curl\) error'
    example: |
      Errors during downloading metadata for repository 'baseos':
        - Status code: 503 for https://mirror.example/repodata/repomd.xml (IP: 192.0.2.1)
      Error: Failed to download metadata for repo 'baseos': Cannot download repomd.xml
    near-miss: |
      Errors during downloading metadata for repository 'baseos':
        - Status code: 404 for https://mirror.example/repodata/repomd.xml (IP: 192.0.2.1)
      Error: Failed to download metadata for repo 'baseos': Cannot download repomd.xml
  - name: apk
    dependency: package-index
    source: apk-tools
    in-warnings: true
    pattern: '^(?:ERROR|WARNING): .*: (?:temporary error \(try again later\)|network error \(check Internet|DNS: transient error|remote server returned error)'
    example: |
      WARNING: fetching https://mirror.example/alpine/v3.20/main: temporary error (try again later)
      ERROR: unable to select packages:
        curl (no such package):
    near-miss: |
      ERROR: unable to select packages:
        crul (no such package):
  - name: cargo
    dependency: package-index
    source: Cargo (run), rustup
    pattern: '{transient}'
    near: 'failed to (?:get `|download (?:from|`|file)|get (?:successful HTTP|200) response|query replaced source|update registry|load source for)|download of \S+ failed|could not download file|curl failed'
    example: |
      error: failed to download from `https://crates.example/serde/1.0.0/download`
      Caused by:
        [28] Timeout was reached (Operation too slow. Less than 10 bytes/sec transferred the last 30 seconds)
    near-miss: |
      warning: spurious network error (2 tries remaining): [28] Timeout was reached
      error: could not compile `app` (bin "app") due to 1 previous error
  - name: go-modules
    dependency: package-index
    source: the go command
    pattern: '{transient}'
    near: '^go: (?!downloading)|/@v/|verifying (?:module|go\.mod|\S+@v)|\S@v\d\S*: (?:Get|read|reading|stream) '
    example: 'go: example.org/a@v1.2.3: Get "https://proxy.example/example.org/a/@v/v1.2.3.mod": net/http: TLS handshake timeout'
    near-miss: 'go: example.org/a@v1.2.3: reading https://proxy.example/example.org/a/@v/v1.2.3.mod: 410 Gone'
  - name: maven
    dependency: package-index
    source: Maven (run), Gradle, sbt
    pattern: '{transient}'
    near: 'Could not (?:transfer (?:artifact|metadata)|(?:GET|HEAD|PUT) \x27|get resource|download \S+\.(?:jar|pom))|org\.gradle\.wrapper|download error: Caught|Downloading from \S+ failed'
    example: '[ERROR] Could not transfer artifact a:b:pom:1 from/to central (https://repo.example/maven2): status code: 502, reason phrase: Bad Gateway (502)'
    near-miss: '[ERROR] Could not find artifact a:b:pom:502 in central (https://repo.example/maven2)'
  - name: bazel
    dependency: download
    source: Bazel, Bazelisk
    pattern: ['{transient}', 'Bytes read \d+ but wanted \d+|Tried to reconnect at offset|Unknown host: {large-service}']
    near: 'Error downloading \[|during the fetch of repository|could not download Bazel|Failed to fetch registry file|Error accessing registry'
    example: 'ERROR: Error downloading [https://files.example/a.tar.gz] to /tmp/a.tar.gz: GET returned 502 Bad Gateway'
    near-miss: 'ERROR: Error downloading [https://files.example/a.tar.gz] to /tmp/a.tar.gz: GET returned 404 Not Found'
  - name: cmake
    dependency: download
    source: CMake's FetchContent and ExternalProject, which print libcurl's result
    pattern: ['status_code: (?:18|28|52|55|56|92)$', 'The requested URL returned error: {status}']
    near: 'error: downloading \x27https?://[\w-]+\.[\w.-]*[A-Za-z]|--- LOG END ---'
    example: |
      CMake Error at download-a-populate.cmake:170 (message):
        Each download failed!
          error: downloading 'https://files.example/a.tar.gz' failed
                status_code: 28
                status_string: "Timeout was reached"
      -- Configuring incomplete, errors occurred!
    near-miss: |
      CMake Error at download-a-populate.cmake:170 (message):
        Each download failed!
          error: downloading 'https://files.example/a.tar.gz' failed
                status_code: 22
                status_string: "HTTP response code said error"
      -- Configuring incomplete, errors occurred!
  - name: helm
    dependency: package-index
    source: Helm
    pattern: '{transient}'
    near: 'not a valid chart repository|(?:Error|Save error occurred): +(?:INSTALLATION FAILED: )?(?:could not download|failed to fetch)|Unable to get an update from|/index\.yaml'
    example: 'Error: looks like "https://charts.example" is not a valid chart repository or cannot be reached: failed to fetch https://charts.example/index.yaml : 503 Service Unavailable'
    near-miss: 'Error: looks like "https://charts.example" is not a valid chart repository or cannot be reached: failed to fetch https://charts.example/index.yaml : 404 Not Found'
  - name: kustomize
    dependency: download
    source: kustomize
    pattern: '{transient}'
    also: 'accumulating (?:resources|components)'
    example: "Error: accumulating resources: accumulating resources from 'https://files.example/a.yaml': HTTP Error: status code 503 (Service Unavailable)"
    near-miss: "Error: accumulating resources: accumulating resources from 'https://files.example/a.yaml': HTTP Error: status code 404 (Not Found)"
  - name: other-packages
    dependency: package-index
    source: RubyGems, Bundler, NuGet, Composer, Homebrew, CocoaPods, Chocolatey, Terraform, Conan, Snap, pacman, GnuPG, Cabal, Stack, R
    pattern: ['{transient}', 'keyserver receive failed: (?:Server indicated|End of file|Try again)|unable to contact snap store']
    near: 'Gem::RemoteFetcher|Bundler::(?:HTTPError|Fetcher)|Could not fetch specs|\bNU1301\b|Unable to load the service index|file could not be downloaded|Failed to download resource|CDN: trunk|(?i:chocolatey)|Failed to (?:install provider|query available provider)|ConanException|keyserver receive failed|snap store|add-apt-repository|launchpadlib|lazr\.restfulclient|failed retrieving file|^cabal(?:\.exe)?: |HttpExceptionRequest|cannot open URL'
    example: |
      error NU1301: Unable to load the service index for source https://nuget.example/v3/index.json.
      error NU1301:   Response status code does not indicate success: 503 (Service Unavailable).
    near-miss: |
      error NU1301: Unable to load the service index for source https://nuget.example/v3/index.json.
      error NU1301:   Response status code does not indicate success: 401 (Unauthorized).

  # Models and data.
  - name: hugging-face
    dependency: hugging-face
    source: huggingface_hub, transformers, datasets
    in-tests: true
    pattern: '{transient}'
    also: '(?:Error|Timeout|Exception|thrown)\b'
    near: 'HfHubHTTPError|huggingface\.co|\bhf\.co\b|CAS service error'
    example: 'huggingface_hub.errors.HfHubHTTPError: 429 Client Error: Too Many Requests for url: https://huggingface.co/api/models/gpt2'
    near-miss: 'huggingface_hub.errors.GatedRepoError: 401 Client Error. Cannot access gated repo for url https://huggingface.co/a/b'
  - name: cloud-capacity
    dependency: cloud-capacity
    source: the error codes of EC2, Compute Engine, Azure and OCI
    pattern:
      - '\bInsufficient(?:Instance|Host|ReservedInstance)?Capacity|UnfulfillableCapacity|do not have sufficient \S+ capacity|no Spot capacity available|\b(?:EC2|AWS|[Ss]pot|[Ii]nstances?|[Ff]leet|[Zz]one)\b.*[Ii]nsufficient[ -]capacity|[Ii]nsufficient[ -]capacity.*\b(?:EC2|AWS|[Ss]pot|[Ii]nstances?|[Ff]leet|[Zz]one)\b'
      - 'RESOURCE_POOL_EXHAUSTED|does not have enough resources available to fulfill|\b(?:GCE_)?STOCKOUT\b|VM instance .{0,100}is currently unavailable in'
      - '(?:[Cc]ode\W{1,4}|\()(?:Zonal)?AllocationFailed\b|\bOverconstrained(?:Zonal)?AllocationRequest\b|Out of host capacity|failed for Capacity Restrictions'
    example: 'An error occurred (InsufficientInstanceCapacity) when calling the RunInstances operation (reached max retries: 2)'
    near-miss: 'An error occurred (VcpuLimitExceeded) when calling the RunInstances operation: You have requested more vCPU capacity'
  - name: object-store
    dependency: object-store
    source: the AWS CLI and SDKs, gsutil, gcloud, AzCopy
    program: '\b(?:aws|gsutil|gcloud|azcopy)\s'
    exits: [1, 2, 254, 255]
    pattern: ['{transient}', '\b(?:SlowDown|ServerBusy|RequestTimeout|backendError)\b|\(InternalError\)|reduce your request rate|(?:ServiceException|ResumableUpload\w*Exception): (?:429|50\d)']
    near: '\b(?:s3|gs)://|\b(?:Put|Get|Head|Copy|List)Objects?(?:V2)?\b|UploadPart|MultipartUpload|\bs3[.-][\w.-]*amazonaws|storage\.googleapis|ServiceException|ResumableUpload|gcloud\.storage|blob\.core\.windows|SlowDown|\bS3\b'
    example: 'upload failed: ./a.whl to s3://b/a.whl An error occurred (SlowDown) when calling the PutObject operation: Please reduce your request rate.'
    near-miss: 'upload failed: ./a.whl to s3://b/a.whl An error occurred (AccessDenied) when calling the PutObject operation: Access Denied'
  - name: cloud-api
    dependency: cloud-api
    source: the AWS CLI and SDKs
    pattern: 'An error occurred \((?:Throttling\w*|RequestLimitExceeded|TooManyRequestsException|ServiceUnavailable\w*|InternalFailure|50[0234])\) when calling|ThrottlingException: Rate exceeded'
    example: 'An error occurred (ThrottlingException) when calling the GetAuthorizationToken operation: Rate exceeded'
    near-miss: 'An error occurred (ExpiredToken) when calling the GetCallerIdentity operation: The token is expired'
  - name: brev
    dependency: brev-api
    source: the Brev CLI
    pattern: ['{transient}', 'x509: certificate is valid for|unexpected EOF']
    near: 'brev\.(?:dev|nvidia\.com)|\bbrevapi\b|\bRESTY\b|brev-cli|mint-cert'
    example: 'https://api.brev.dev/api/organizations 503 Service Unavailable'
    near-miss: 'https://api.brev.dev/api/organizations 401 Unauthorized'

  # GitHub's own services.
  - name: github-artifacts
    dependency: github
    source: actions/toolkit
    pattern: ['{transient}', 'Upload progress stalled|Artifact download failed after \d+ retries|Unexpected token .<.']
    near: 'Failed to (?:Create|Finalize|List|Delete|GetSigned)Artifact|Unable to download (?:and extract )?artifact|Artifact (?:upload|download) failed|Cache service responded|(?:Create|Finalize|Get)CacheEntry|(?:reserve|commit|save|restore)Cache|uploadChunk|(?:exporting|importing) .{0,30}cache|error writing (?:layer|config|manifest) blob|Upload progress stalled|twirp/'
    example: '##[error]Failed to CreateArtifact: Unable to make request: ECONNRESET'
    near-miss: '##[error]Failed to CreateArtifact: Received non-retryable error: Failed request: (409) Conflict'
  - name: github-api
    dependency: github
    source: Octokit, the GitHub CLI
    program: '\bgh\s'
    exits: [1]
    pattern: ['{transient}', 'HttpError\]?: (?:Server Error|fetch failed)|No server is currently available|couldn.t respond to your request in time|Something went wrong while executing your query|Unicorn! &middot; GitHub']
    near: '\bHttpError\b|(?:api|uploads)\.github\.com|API rate limit|secondary rate limit|^gh: |GraphQL:|Failed to get ID Token|No server is currently available|Unicorn!'
    example: '##[error]Unhandled error: HttpError: API rate limit exceeded for installation ID 1.'
    near-miss: '##[error]Unhandled error: HttpError: Resource not accessible by integration'

  # Broken GPUs. An illegal address or Xid 13, 31 or 43 is usually the program's doing, and a driver that
  # is missing, or too old for CUDA, is usually the image's or the workflow's, so none of those is here.
  - name: gpu-hardware
    dependency: gpu
    source: https://docs.nvidia.com/deploy/xid-errors/analyzing-xid-catalog.html, and CUDA's error strings
    scope: step
    in-tests: true
    explains: '(?i:cuda|nccl|cublas|cudnn|nvml|\bGPUs?\b)|{child-failed}'
    pattern:
      - 'NVRM: Xid \([^)]*\): (?:48|62|64|74|79|92|94|95|119|120|140)\b|(?:GPU has|NVRM:) fallen off the bus|GPU is lost|GPU requires reset|RmInitAdapter failed'
      - '(?i:uncorrectable (?:ECC|NVLink) error) (?:encountered|detected)|CUDA_ERROR_(?:ECC|NVLINK)_UNCORRECTABLE|cudaError(?:ECC|Nvlink)Uncorrectable'
      - 'Unable to determine the device handle for (?:GPU|gpu)'
    example: 'RuntimeError: CUDA error: uncorrectable ECC error encountered'
    near-miss: 'NVRM: Xid (PCI:0000:00:1e): 13, pid=812, Graphics SM Warp Exception: Out Of Range Address'
  - name: gpu-driver
    dependency: gpu
    source: nvidia-smi, the NVIDIA Container Toolkit
    in-tests: true
    pattern:
      - '^No devices were found'
      - 'nvidia-container-cli: \w+ error: (?:nvml error|driver (?:rpc )?error)|[Ee]rror 802: system not yet initialized'
      - 'Failed to initialize NVML: Unknown Error|Timeout waiting for RPC from GSP'
      - '{driver-mismatch}|CUDA_ERROR_SYSTEM_NOT_READY'
    example: 'nvidia-container-cli: initialization error: nvml error: driver/library version mismatch: unknown'
    near-miss: 'nvidia-container-cli: requirement error: unsatisfied condition: cuda>=12.8, please update your driver'
  - name: amd-driver
    dependency: gpu
    source: rocminfo, and the kernel's amdgpu driver. A device that is missing or forbidden is the workflow's doing
    in-tests: true
    pattern: 'Unable to open /dev/kfd read-write: (?:Invalid argument|Bad address|Input/output error|Resource temporarily unavailable)'
    example: 'Unable to open /dev/kfd read-write: Input/output error'
    near-miss: 'Unable to open /dev/kfd read-write: Permission denied'

  # Plain downloads.
  - name: curl
    dependency: download
    source: curl (run)
    any-host: true
    program: '\bcurl\s'
    exits: [5, 6, 7, 16, 18, 22, 28, 35, 52, 55, 56, 92]
    terse: true
    pattern: ['{transient}', 'curl: \((?:18|28|52|55|56|92)\) (?!.*error: 4(?:0[0-79]|1\d))']
    also: 'curl: \(\d+\) '
    example: 'curl: (22) The requested URL returned error: 503'
    near-miss: 'curl: (7) Failed to connect to localhost port 8080 after 0 ms: Connection refused'
  - name: wget
    dependency: download
    source: Wget (run)
    any-host: true
    program: '\bwget\s'
    exits: [4, 8]
    terse: true
    pattern: ['{transient}', 'awaiting response\.\.\. No data received']
    near: '^--\d{4}-\d\d-\d\d \S+--  |^wget: |awaiting response\.\.\.|\d\d:\d\d:\d\d ERROR \d{3}:|Giving up\.$'
    example: '2026-01-02 03:04:05 ERROR 503: Service Unavailable.'
    near-miss: '2026-01-02 03:04:05 ERROR 404: Not Found.'
  - name: ssh
    dependency: network
    source: OpenSSH, under scp and rsync too
    terse: true
    remote-only: true
    program: '\b(?:ssh|scp|rsync)\s'
    exits: [12, 255]
    pattern: ['{no-connection}', '{timed-out}', '{cut-off}', 'Broken pipe']
    also: '^(?:ssh: connect to host|(?:kex|ssh)_exchange_identification:|client_loop:|Connection (?:reset|closed) by \S+ port)'
    example: 'ssh: connect to host *** port 22: Connection timed out'
    near-miss: 'ssh: connect to host localhost port 2222: Connection refused'
  - name: action-network
    dependency: download
    source: actions/toolkit, through which an action reports the error that ended it
    remote-only: true
    pattern: ['{symptom}', '^(?:##\[error\]|Error: )(?:TypeError: )?fetch failed$']
    also: '^(?:##\[error\]|Error: )'
    near: '^##\[error\](?!Process completed)|Unexpected HTTP response|^Error: (?:TypeError: )?fetch failed|seconds before trying again'
    example: '##[error]Unexpected HTTP response: 503'
    near-miss: '##[error]Unexpected HTTP response: 404'
  - name: sphinx
    dependency: download
    source: Sphinx's intersphinx extension, whose warning fails a build under `-W`
    terse: true
    in-warnings: true
    pattern: '{transient}'
    also: 'intersphinx inventory \S+ not fetchable|^due to <class'
    near: '^build finished with problems, 1 warning\b|^Warning, treated as error'
    example: |
      intersphinx inventory 'https://docs.example/objects.inv' not fetchable due to <class 'requests.exceptions.ConnectTimeout'>
      build finished with problems, 1 warning (with warnings treated as errors).
    near-miss: |
      intersphinx inventory 'https://docs.example/objects.inv' not fetchable due to <class 'requests.exceptions.ConnectTimeout'>
      build finished with problems, 2 warnings (with warnings treated as errors).
  - name: status-field
    dependency: network
    source: any action or download that gives the HTTP status on a line of its own, under its error
    terse: true
    remote-only: true
    pattern: '{server-error}'
    also: '^\s*"?(?i:(?:response|http|status)[ _]?)?(?i:code|status|message)"?: '
    near: '^##\[error\]\{|(?i:(?:fail|error|unable|could not).{0,40}download)'
    example: |
      Error: Failed downloading the browser.
      Response code: 503
    near-miss: |
      Error: Failed downloading the browser.
      Response code: 404
  - name: network
    dependency: network
    source: any program whose last words are a transient fault at another host
    terse: true
    remote-only: true
    pattern: '{symptom}'
    also: '{error}|[A-Za-z](?:Error|Exception)\b|Caused by|dial tcp|read tcp'
    near: '{remote}|host=\x27[\w-]+\.|(?i:download|\bfetch(?:ing)?\b|\bregistry\b|\bmirror\b|\bupload)|{public-address}|urlretrieve|The (?:read|handshake) operation timed out|ContentTooShortError|HTTP Error (?:429|403: rate|503: Slow)|urlopen error .{0,20}Temporary|site-packages/requests/|{large-service}'
    example: "requests.exceptions.HTTPError: 502 Server Error: Bad Gateway for url: https://data.example/train.tar"
    near-miss: "requests.exceptions.HTTPError: 502 Server Error: Bad Gateway for url: http://127.0.0.1:8000/predict"
  - name: transfer
    dependency: network
    source: any program, by the grammar of its last words
    terse: true
    remote-only: true
    last-resort: true
    pattern: ['{transient}', '{failed-transfer}']
    also: '^(?!.*(?:(?i:refused|\btest(?:s|ing)?\b|\bshould\b|\bexpected\b)|\b(?:INFO|DEBUG)\b))'
    near:
      - '^##\[error\](?!Process completed)|{remote}|{public-address}|\b[a-z][\w-]+\.(?:com|org|net|io|dev|ai|co|edu|gov)\b(?![\w/-]*\.\w)|(?i:\b(?:tls|ssl|https|cdn|cloudflare|download|upload|fetching|pulling|pushing|cloning|publishing|registry|mirror))'
      - '(?i:rate.(?:limit|exceeded)|too ?many ?requests|after \d+ (?:attempts|retries)|bad gateway|gateway time|temporary failure in name)|\bEAI_AGAIN\b|(?i:error|status|code|http)\W{1,3}(?:429|50[24]|52[0-4])\b'
    example: |
      Pulling the weights of tiny-1b
      Preparing 4 shards
      fatal: the connection was unexpectedly dropped
    near-miss: |
      Pulling the weights of tiny-1b
      The shard 4 does not exist
      fatal: the connection was unexpectedly dropped
