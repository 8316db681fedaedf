# The one table of what a real failure looks like. It gives a failed job its cause, and the set of failures that
# other runs are compared by. The first rule that matches gives the line that is quoted, so the more telling ones
# come first. This file is read without PyYAML: put each pattern in single quotes, and write a ' in it as \x27.
#
# A rule has a name, which users see and can disable, and:
#   overrules     Which outage in the same step its lines outweigh: `all`, however far away; one on an `earlier`
#                 line or the same; or `nothing` (the default).
#   by-exit-code  The line is quoted even if it gives only an exit code.
#   within        The line is quoted only if it is among this many last lines.
#   quote         Whether the `first` (the default) or the `last` matching line is quoted.
#   near-miss     A similar line that none of its formats may match.
#   formats       The ways in which programs print such a line.
#
# A format starts with its pattern, and has:
#   pattern       Must match one line. A list means any of its patterns, and `{name}` is a term of terms.yml.
#   kind          The line names one failure: `test`, `compiler`, `lint`, `exception` or `error`. The group `name`
#                 says which test failed, and is compared as it stands. The group `how` is compared without what
#                 varies. With neither, the whole line is.
#   counts        Each group is a number of failures, of `test` or of `code`, which must all be found by name.
#   followed-by   Must match the next line.
#   under         Matches the line above that names the file.
#   source        The programs that print it.
#   example       Output that the pattern must match. The tests also put it beside outages.
#   summary       Another line that the program prints, if the example has none of the `cues` below.
version: 1
rules:
  # The machine's limits.
  - name: disk-full
    overrules: all
    by-exit-code: true
    within: 300
    near-miss: 'Error: ENOSPC: System limit for number of file watchers reached'
    formats:
      - pattern: '[Nn]o space left on device|ENOSPC(?!: System limit)|Disk quota exceeded|not enough space on the disk|have enough free space in'
        source: the C library, Node.js, Windows, actions/runner
        example: 'OSError: [Errno 28] No space left on device'
  - name: gpu-out-of-memory
    overrules: all
    by-exit-code: true
    within: 300
    near-miss: 'test_cuda_out_of_memory ... ok'
    formats:
      - pattern: '(?:CUDA|HIP) (?:error: )?out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|OOM when allocating'
        source: PyTorch, CUDA, TensorFlow
        example: 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB'
  - name: out-of-memory
    overrules: all
    by-exit-code: true
    within: 300
    near-miss: 'Killed 3 stale containers'
    formats:
      - pattern:
          - 'Out of memory: Kill|OOMKilled|oom-kill|(?:^|\d )Killed(?:$|  )|Killed signal terminated|: Killed \(program|signal: (?:killed|9, SIGKILL)'
          - '(?:exit(?:ed)?(?: with)?(?: code| status)?:?|\] Error|non-zero code:) 137\b'
          - 'OutOfMemoryError|heap out of memory|^MemoryError|std::bad_alloc|Cannot allocate memory|runtime: out of memory'
        source: the kernel, shells, GCC, Kubernetes, the JVM, V8, Python
        example: './build.sh: line 3:  4021 Killed                  make -j64'
      - pattern: '(?:failed \(exitcode: -|return code = -|on signal |EXIT CODE: |died with <Signals\.|terminated with signal )(?P<how>9|SIGKILL)\b'
        kind: exception
        source: torchrun, DeepSpeed, mpirun, accelerate
        example: 'failed (exitcode: -9) local_rank: 0 (pid: 130) of binary: /usr/bin/python3'
  - name: timeout
    overrules: earlier
    near-miss: 'timeout-minutes: 30'
    formats:
      - pattern: 'has exceeded the maximum execution time|The action .{0,200}has timed out|^No output has been received in the last|^The job exceeded the maximum (?:time|log)'
        source: GitHub Actions, Travis CI
        example: "##[error]The action 'Test' has timed out after 30 minutes."

  # The tests that were skipped may give an outage as their reason.
  - name: too-few-tests
    overrules: all
    near-miss: 'Too few tests ran to be sure'
    formats:
      - pattern: '^(?:##\[error\]|failed: |::error::)?(?P<name>Too few tests ran): (?P<how>none passed|min-tests is \d+)'
        kind: test
        source: steadyci
        example: '##[error]Too few tests ran: none passed, and 40 were skipped.'

  # Failed tests, by name.
  - name: pytest
    overrules: all
    near-miss: 'ERROR: Could not install packages'
    formats:
      - pattern: '^(?:FAILED|ERROR) (?:\[[\d.]+s\] )?(?P<name>\S+\.py\b(?:::[^\s\[]+(?:\[.*?\](?= - |$))?)?)(?: - (?P<how>.*))?'
        kind: test
        source: pytest
        example: 'FAILED tests/test_api.py::test_retry[a b] - assert 503 == 200'
      - pattern: '^SUB(?:FAIL|FAILED)(?:\[.*?\])? ?(?:\(.*?\))? (?P<name>\S+\.py::[^\s\[]+(?:\[.*?\](?= - |$))?)(?: - (?P<how>.*))?'
        kind: test
        source: pytest's subtests
        example: 'SUBFAILED(size=2) tests/test_api.py::test_retry - assert 503 == 200'
      - pattern: '^(?:FAIL|ERROR): (?P<name>\w+ \([\w.]+\).*)'
        kind: test
        source: unittest
        example: 'FAIL: test_retry (tests.test_api.Api.test_retry)'
  - name: pytest-report
    overrules: all
    near-miss: 'E: Unable to locate package crul'
    formats:
      - pattern: '^E   +(?:[\w.]*(?:Error|Exception|Failed)\b|assert )'
        source: pytest
        example: 'E       assert 503 == 200'
        summary: '=== FAILURES ==='
  - name: go-test
    overrules: all
    near-miss: '--- SKIP: TestRetry (0.00s)'
    formats:
      - pattern: '^\s*(?:--- FAIL:|=== FAIL:|\[(?:Fail|FAIL)\]) (?P<name>.+?)(?: \([\d.]+s\))?$'
        kind: test
        source: go test, gotestsum, Ginkgo
        example: '    --- FAIL: TestRetry/twice (0.01s)'
  - name: rust-test
    overrules: all
    near-miss: 'test api::failed_login ... ok'
    formats:
      - pattern: '^test (?P<name>.+?)(?: \(line \d+\))? \.\.\. FAILED'
        kind: test
        source: cargo test
        example: 'test api::retries ... FAILED'
      - pattern: '^---- \S+.* stdout ----$'
        source: cargo test's report
        example: '---- api::retries stdout ----'
        summary: 'test result: FAILED. 3 passed; 1 failed'
      - pattern: '^\s*(?:TRY \d+ )?(?:FAIL|SIG[A-Z]+|TIMEOUT) \[ *>?[\d.]+s\] (?:\(.*?\) )?(?P<name>.+)'
        kind: test
        source: nextest
        example: '        FAIL [   0.412s] app::api retries'
  - name: test-case
    overrules: all
    near-miss: '[       OK ] Api.FailedLogin (3 ms)'
    formats:
      - pattern: '^(?:\d+: )?\[  FAILED  \] (?!\d+ tests?,)(?P<name>[^\s,]+)'
        kind: test
        source: GoogleTest
        example: '[  FAILED  ] Api.Retries (3 ms)'
      - pattern: '^(?=.*<<< )(?:(?:\[ERROR\]|Error:) +)?(?!Tests run)(?P<name>\S.*?)\s+(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!'
        kind: test
        source: Maven's Surefire
        example: '[ERROR] a.ApiTest.retries -- Time elapsed: 0.01 s <<< FAILURE!'
      - pattern: '^(?P<name>[^>\s].* > .*) FAILED(?: \(.*\))?$'
        kind: test
        source: Gradle
        example: 'ApiTest > retries() FAILED'
      - pattern: '^\s*Failed (?P<name>\S.*) \[[<\d][^\]]*\]$'
        kind: test
        source: .NET
        example: '  Failed Api.Retries [3 ms]'
      - pattern:
          - ':\d+: (?:Failure|FAILED:)$|^\[  FAILED  \] \d|error:? in "[^"]+": |error: -\[|❌ +\S+:\d+|XCTAssert\w* failed'
          - 'Time elapsed: .*<<< (?:FAILURE|ERROR)!|\[FAIL\]$|\*\*\* FAILED \*\*\*'
        source: the reports of GoogleTest, Catch2, Boost.Test, XCTest, Surefire, xUnit and ScalaTest
        example: 'api_test.cc:12: Failure'
  - name: numbered-test
    overrules: all
    near-miss: 'not ok 3 - retries # TODO'
    formats:
      - pattern: '^\s*● (?!Console$|Deprecation|Validation Warning)(?P<name>.*\w.*)'
        kind: test
        source: Jest
        example: '  ● api › retries a 503'
        summary: 'FAIL src/api.test.js'
      - pattern: '^\s*FAIL +(?P<name>.*\S+ (?:> |\[ ).+)'
        kind: test
        source: Vitest
        example: ' FAIL  src/api.test.ts > api > retries'
      - pattern: '^\s*\d+\) (?P<how>(?:\[.+?\] › )?\S+:\d+:\d+ › .+?)[ ─]*$'
        kind: test
        source: Playwright
        example: '  1) [chromium] › api.spec.ts:3:1 › retries ────'
        summary: '  1 failed'
      - pattern: '^(?: {2}\d+\)|\d+\)(?= \S+::)|\s*not ok \d+(?!.*# (?:TODO|SKIP))(?: -)?) (?P<name>\S.*?)(?: # time=.*)?$'
        kind: test
        source: Mocha, RSpec, Minitest, PHPUnit, TAP
        example: 'not ok 3 - retries'
        summary: '# fail 1'
      - pattern:
          - '^\s*Failure/Error:|^\s*(?:\d+\) )?(?:Failure|Error):$|^\s*not ok \d+$'
          - '^#\s+Failed test (?:\x27|at)|^(?:──|--) (?:\d+\. )?(?:Failure|Error)\b'
        source: the reports of RSpec, Minitest, TAP and testthat
        example: '     Failure/Error: expect(status).to eq(200)'

  # Code that does not build.
  - name: compiler
    overrules: all
    near-miss: "src/a.c:12:5: warning: unused variable 'error'"
    formats:
      - pattern: '\.\w+:\d+(?::\d+(?:-\d+)?)?(?::| -) (?:fatal )?error\b(?! [a-z]{3})'
        kind: compiler
        source: GCC, Clang, javac, GHC, mypy, Pyright
        example: "src/a.c:12:5: error: 'x' undeclared"
      - pattern: '\.\w+\(\d+(?:,\d+)?\) ?: (?:fatal )?[Ee]rror\b(?! (?:NU|MSB)| ?:)|\(\d+\): error: |\berror TS\d+'
        kind: compiler
        source: nvcc, MSVC and tsc, but not MSBuild, whose errors may be a download's
        example: 'src/a.cu(12): error: identifier "x" is undefined'
      - pattern: '^error\[E\d+\]'
        kind: compiler
        source: rustc
        example: 'error[E0425]: cannot find value `x` in this scope'
      - pattern: '^(?:\[(?:ERROR|error)\]|Error:) +\S+\.(?:java|scala|kt):\[?\d|^e: \S+\.kts?:'
        kind: compiler
        source: Maven, scalac, kotlinc
        example: '[ERROR] src/Api.java:[12,5] cannot find symbol'
      - pattern: '^(?:Error: |vet: )?\S+\.go:\d+:\d+: (?!\S+@v|.*https?://)'
        kind: compiler
        source: Go and its linters, but not a module that could not be fetched
        example: 'vet: api.go:12:5: undefined: x'
  - name: linker
    overrules: all
    near-miss: 'checking for undefined references... no'
    formats:
      - pattern: 'undefined reference to|^Undefined symbols for|error: undefined symbol|ld: (?:cannot find|library not found)|error LNK\d'
        kind: compiler
        source: GNU ld, LLD, Apple's ld
        example: "a.o: undefined reference to `f'"
  - name: assertion
    overrules: all
    near-miss: '42 assertions, 0 failed'
    formats:
      - pattern: '\bAssertion(?:Failed)?Error\b(?!["\x27),])|\b[Aa]ssertion (?:.{0,200} )?failed|^Failed asserting that'
        source: Python, Node.js, Java, C, PHPUnit
        example: 'AssertionError: 503 != 200'
  - name: linter
    overrules: all
    near-miss: 'ruff.........................Passed'
    formats:
      - pattern:
          - '^(?:Error: )?(?!\S*\d:\d\d:\d\d )\S+:\d+(?::\d+)?:? (?:error )?(?:[A-Z]{1,5}\d{3,4}\b|[CWEF]:)'
          - '\[ERROR\] \S+:\d+.*\[\w+\]$|^\S+:\d+: \S+ ==> '
        kind: lint
        source: Flake8, Ruff, Pylint, RuboCop, markdownlint, Checkstyle, codespell
        example: 'app.py:1:1: F401 `os` imported but unused'
      - pattern: '^[A-Z]{1,5}\d{3,4} (?:\[\*\] )?[A-Z`]'
        kind: lint
        followed-by: '^\s*--> '
        source: Ruff's full report. Its first line alone looks like `H100 PCIe`
        example: |
          F401 [*] `os` imported but unused
           --> app.py:1:8
        summary: 'Found 1 error.'
      - pattern: '^\s+\d+:\d+\s+(?:error|✖)\s'
        kind: lint
        under: '^\S*[/\\.]\S+$'
        source: ESLint, yamllint and Stylelint, which name the file on a line above
        example: "  3:7  error  'x' is never used  no-unused-vars"
      - pattern: '\.{5}Failed$|^Fixing [\w./-]*\w$'
        kind: lint
        source: pre-commit
        example: 'ruff.........................Failed'
      - pattern: '^[Ww]ould reformat|^reformatted \S+$|Imports are incorrectly sorted'
        kind: lint
        source: Black, Ruff, isort
        example: 'would reformat src/app.py'
      - pattern: '^\[warn\] (?!\S*://)\S+\.\w+$'
        kind: lint
        source: Prettier
        example: '[warn] src/app.js'
        summary: '[warn] Code style issues found in the above file.'
      - pattern: '^Found (\d+) errors?\b(?! \(\d+ fixed)|^✖ \d+ problems? \((\d+) error'
        counts: code
        source: the last line of Ruff, mypy, tsc and ESLint
        example: '✖ 3 problems (2 errors, 1 warning)'
      - pattern: 'Code style issues found|^Found [1-9]\d* errors? \(\d+ fixed'
        source: the last line of Prettier, and of Ruff with `--fix`
        example: 'Found 2 errors (1 fixed, 1 remaining).'
  - name: crash
    overrules: all
    near-miss: 'Installing a segmentation model'
    formats:
      - pattern:
          - 'Bus error|Illegal instruction|Floating point exception|^Fatal Python error: |^fatal error: (?:all goroutines|concurrent map|stack overflow|unexpected signal)'
          - 'ERROR: \w+Sanitizer|illegal memory access|device-side assert triggered|no kernel image is available'
        source: shells, Python, Go, CUDA, the sanitizers
        example: 'RuntimeError: CUDA error: an illegal memory access was encountered'
      - pattern: '(?:failed \(exitcode: -|return code = -|on signal |EXIT CODE: |Signal (?=\d+ \(SIG)|died with <Signals\.|terminated with signal )(?P<how>4|7|8|11|139|SIG(?:SEGV|BUS|ILL|FPE))\b'
        kind: exception
        source: torchrun, DeepSpeed, mpirun, accelerate
        example: 'failed (exitcode: -11) local_rank: 0 (pid: 130) of binary: /usr/bin/python3'
      - pattern: 'Segmentation fault|^panic: |panicked at '
        kind: exception
        source: shells, Go, Rust
        example: "thread 'main' panicked at src/main.rs:2:5:"

  # Faults that last until a person acts.
  - name: missing-secret
    overrules: earlier
    near-miss: 'Input token is optional'
    formats:
      - pattern: 'Input required and not supplied|(?:Username and password|Password|Username) required|could not read Username|Unable to locate credentials|Could not load credentials|set the GH_TOKEN|: unbound variable|parameter null or not set'
        source: actions/toolkit, git, the Docker and AWS actions, the GitHub CLI
        example: '##[error]Input required and not supplied: token'
  - name: not-allowed
    overrules: earlier
    within: 12
    quote: last
    near-miss: 'HTTP Error 403: rate limit exceeded'
    formats:
      - pattern: '^(?!.*(?i:rate limit)|\s+status: ).*(?:\b40[13]\b[ :(]+(?i:unauthorized|forbidden|client error)|(?i:error|status|code|HTTP):? E?4(?:0[13]|13)\b|AccessDenied|access denied|unauthorized: |Authentication failed|Permission denied \(publickey|Bad credentials|not accessible by integration)'
        source: HTTP, git, registries, object stores, GitHub
        example: 'ERROR: failed to push ghcr.io/a/b: 403 Forbidden'
  - name: quota
    overrules: earlier
    within: 12
    near-miss: 'RateLimitError: Error code: 429 - Rate limit reached for requests'
    formats:
      - pattern: 'insufficient_quota|exceeded your current quota|check your plan and billing'
        source: hosted model APIs, which answer 429 when an account's credit is used up
        example: 'RateLimitError: Error code: 429 - You exceeded your current quota. See https://api.example/docs'
  - name: not-found
    overrules: earlier
    within: 25
    quote: last
    near-miss: 'Downloaded 404 files'
    formats:
      - pattern:
          - '\b4(?:04|10)\b[ :(]+(?i:not found|gone|client error)|(?i:error|status|code|HTTP(?: response)?):? E?404\b|manifest unknown|manifest for \S+ not found|[Rr]epository (?:\S+ )?not found'
          - 'couldn.t find remote ref|Unable to resolve action|\(from versions: \d|No matching version found|ResolutionImpossible|PackagesNotFoundError|unknown revision'
        source: HTTP, git, registries, package managers
        example: 'curl: (22) The requested URL returned error: 404'

  # Reports that name no single cause.
  - name: failed-test
    overrules: all
    near-miss: 'XFAIL: known.test'
    formats:
      - pattern: '^\s*FAIL(?::|\s)\s*\S|\.\.\. ?FAIL(?:ED)?$|::\S+ FAILED|\*\*\*(?:Failed|Exception|Timeout)'
        source: the words that most test runners put beside a test
        example: 'FAIL src/api.test.js'
      - pattern: '^(?:\[gw\d+\] .{0,8}(?:FAILED|ERROR) (?=\S+::)|(?=\S+\.py::.* (?:FAILED|ERROR)\b))(?P<name>\S+\.py::[^\s\[]+(?:\[.*?\](?= [A-Z]|$))?)'
        kind: test
        source: pytest's progress, also under xdist
        example: '[gw1] [ 50%] FAILED tests/test_api.py::test_retry'
      - pattern: '^\s*\d+/\d+ +Test +#\d+: (?P<name>.+?) \.*\*\*\*(?!Skipped|Not Run \(Disabled)(?P<how>[A-Za-z: ]*[A-Za-z])'
        kind: test
        source: CTest
        example: ' 3/12 Test  #3: api ..............***Failed    0.01 sec'
      - pattern: '^\s*[✗✘✕✖] +(?!\d+ problem|failing tests:)(?:\d+ +)?(?P<how>\S.*?)(?: \(retry #\d+\))?(?: \([\d.]+ ?m?s\))?$'
        kind: test
        source: the marks that other test runners put beside a test
        example: '  ✕ retries a 503 (12 ms)'
        summary: '  1 failing'
  - name: exception
    within: 300
    quote: last
    near-miss: 'except ImportError:'
    formats:
      - pattern: '^\s*(?:E +|Uncaught |Caused by: |Exception in thread "[^"]*" )?(?:[\w$]+(?:\.|::))*[A-Z]\w*(?:Error|Exception)(?: \[\w+\])?(?::|$| at )'
        kind: exception
        source: Python, Node.js, Java
        example: "ModuleNotFoundError: No module named 'torch'"
      - pattern: '^(?:Syntax|Indentation)Error: '
        kind: compiler
        source: Python, Node.js
        example: 'SyntaxError: invalid syntax'
      - pattern: '^\s+Error: |:in [`\x27].*\(\S+Error\)$|Fatal error: |^\*\* \(\w'
        source: Ruby, PHP, Elixir
        example: "a.rb:3:in `main': no such shard (ArgumentError)"
  - name: missing-command
    overrules: earlier
    within: 25
    quote: last
    near-miss: 'checking for the command... not found'
    formats:
      - pattern: ': command not found$|^\S*sh: \d+: \S+ not found$|is not recognized as'
        source: shells
        example: './test.sh: line 4: pytest: command not found'
  - name: error
    within: 300
    near-miss: '##[error]Process completed with exit code 1.'
    formats:
      - pattern: '^\s*(?:\[[\d:]+\] )?(?:##\[error\]|\[(?i:error)\]|(?:[\w./-]+: )?(?i:fatal|error)(?: error)?\b ?[:!]|E: |CMake Error|❌|npm (?:ERR!|error) (?!code |errno )|error (?=[A-Z@]))\s*\S'
        kind: error
        source: the labels that most programs put before an error
        example: 'error: pathspec did not match any files'
      - pattern: '^\s*(?:\[[\d:]+\] )?! (?!\[)\s*\S'
        source: TeX, R
        example: '! Undefined control sequence.'
  - name: located
    within: 40
    near-miss: 'src/a.c:12:5: warning: unused variable'
    formats:
      - pattern: '^\s*[\w./\\-]+\.[A-Za-z]\w*:\d+(?::\d+)?:? (?!(?i:warning|note|info)|in )\S'
        kind: error
        source: the GNU form of a message, which starts with a file and a line
        example: 'docs/index.md:3: the link is dead'
      - pattern: '^\s*\d+:\d+ +\S'
        source: linters that name the file on a line above
        example: '  3:7  the line is too long'
  - name: printed-diff
    overrules: all
    near-miss: 'difference: 0.001'
    formats:
      - pattern: '^Diff in |^diff (?:--git|-u) '
        kind: lint
        source: rustfmt, and any check that prints a diff
        example: 'diff --git a/app.py b/app.py'
  - name: test-count
    overrules: all
    near-miss: '12 passed, 0 failed'
    formats:
      - pattern:
          - '(?<![\w.:/-])[1-9]\d* (?:(?:tests?|specs?|examples?) )?(?:failed|failing|failures?)\b(?! (?:to|with|attempts?|because|after)\b|:)(?<!ttempt \d failed)(?<!etry \d failed)'
          - '\b(?:Failures|Failed|failures)[:=] *[1-9]\d*(?:[,.)]|$)|^Failures:$|^Fail(?:ed|ing) tests:|^# fail +[1-9]|^FAILURES!|^✖ failing tests:|^=+ FAILURES =+$|(?i:\btests? failed\b)|There (?:were|are) (?:failing tests|test failures)'
        source: the last line of most test runners
        example: '12 passed, 1 failed'
      - pattern: '^=* ?(?:(\d+) failed)?(?:(?:, )?\d+ (?:passed|skipped|deselected|xfailed|xpassed|warnings?))*(?:(?:, )?(\d+) errors?)?(?:, \d+ reruns?)? in [\d.]+ ?s'
        counts: test
        source: pytest
        example: '=== 9 passed, 1 error in 1.20s ==='
      - pattern: '^FAILED \((?:failures=(\d+))?(?:, )?(?:errors=(\d+))?'
        counts: test
        source: unittest
        example: 'FAILED (errors=1)'
      - pattern: '^\s*Tests:? +(\d+) failed|^\s+(\d+) fail(?:ing|ed)$|^(?:#|ℹ) fail +(\d+)|^\d+ examples?, (\d+) failures?|^DONE \d+ tests.* (\d+) failures?'
        counts: test
        source: Jest, Vitest, Mocha, Playwright, Node.js, RSpec, gotestsum
        example: 'ℹ fail 1'
      - pattern: '^test result: FAILED\. \d+ passed; (\d+) failed'
        counts: test
        source: cargo test
        example: 'test result: FAILED. 3 passed; 1 failed'
      - pattern: '\d+ tests? (?:run:|completed,) .*?(\d+) failed'
        counts: test
        source: nextest, Gradle
        example: '4 tests completed, 1 failed'
      - pattern: 'Tests run: \d+, Failures: (\d+), Errors: (\d+), Skipped: \d+(?:, Flakes: \d+)?$'
        counts: test
        source: Maven's Surefire
        example: 'Tests run: 4, Failures: 0, Errors: 1, Skipped: 0'
      - pattern: '^ ?(\d+) FAILED TESTS?$'
        counts: test
        source: GoogleTest
        example: ' 1 FAILED TEST'
      - pattern: ' (\d+) tests failed out of \d'
        counts: test
        source: CTest
        example: '75% tests passed, 1 tests failed out of 4'
      - pattern: '^(?:\[INFO\] )?(\d+) errors?(?: generated\.)? ?$|^Summary: (\d+) error'
        counts: code
        source: javac, Clang, markdownlint
        example: '2 errors generated.'
      - pattern: '^error: (?:could not compile|aborting) .*due to (\d+) previous errors'
        counts: code
        source: rustc
        example: 'error: aborting due to 2 previous errors'
  - name: test-dots
    overrules: all
    near-miss: 'tests/test_api.py ..x.s. [ 12%]'
    formats:
      - pattern: '{test-dots}'
        source: pytest, unittest, RSpec and Jasmine, which print one letter for each test
        example: 'tests/test_api.py ..F.s. [ 12%]'
        summary: '=== FAILURES ==='
  - name: error-word
    within: 25
    quote: last
    near-miss: 'make: *** [Makefile:2: test] Error 1'
    formats:
      - pattern: '{error}'
        source: any program
        example: 'The schema is invalid.'

# These lines say how something failed. They are compared wherever they stand, and alone they prove nothing.
details:
  - '^E {2,}(?![+\-?] | {4})\S|^\s*(?:Greatest|Max) absolute difference'
  - '^\s+(?:\S+_test\.go:\d+: |(?i:expected|received|actual|left|right|got|want|which is)\b[\w ]{0,12}: )|^assertion .*failed'
  - '^\s*(?:-->|❯) \S+:\d+|^FAIL\s|^> Task \S+ FAILED|^FAILED: |\) ?: (?:fatal )?error\b|^\s*npm (?:ERR!|error) (?:code|errno) '

# These lines only sum up, or tell where a program was, so they are not compared.
generic:
  - '^\s+(?:at |File "|from \S+:\d|\.\.\. \d+ more)|^Traceback \(most|^##\[(?:debug|warning|notice)\]|^(?:##)?\[command\]'
  - '^\W*(?:Found |Summary: )?\d+ (?:errors?|problems?|failed|failing|passed|warnings?)\b|^\s*(?:Tests?|Test Suites|Test Files|Snapshots|Time|Duration|Start at):? +\d|^FAIL$|^FAILED \(|^Ran \d+ tests?'
  - 'Tests run: \d+, Failures|^test result: |\d+ tests? (?:run|completed)|due to (?:\d+ )?previous error|\d+ actionable tasks?|Code style issues found|\bg?make(?:\[\d+\])?: \*\*\* \['

# Only the end of a long step is read line by line. Further up, a line is looked at only if it has one of these
# cues, in lower case and without its digits. So each format of a rule with `overrules: all` needs one, or a
# `summary` that has one. Each cue starts with a letter, which makes its search quick.
cues:
  - 'f(?:ail(?<![_/-]fail)(?<![^.]\.fail)|ault(?<=n fault)|ined(?: ref| sym|: )|ile "| memory|t on device|ormat(?<=reformat)|ound(?<=issues found)| (?<=diff )(?:--git|-u|in) )'
  - 'rror(?<![w_/.-]error)(?![a-rt-z_/-]|\.[a-z]|(?<=[a-z,] error)(?<!fatal error)(?: [a-z]|:? \.(?![\w./])|: n(?:one|ull)\b))'
  - 'p(?:anic|tion(?<=exception)(?![a-z_/.-])|ed(?<=dumped)|y::: [a-z]{1,4} )'
  - 'll(?:ed(?:(?<=killed)|(?<=terminate called))|egal (?:ins|mem))'
