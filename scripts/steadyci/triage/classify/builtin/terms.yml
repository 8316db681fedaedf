# Patterns that the rules share, as `{name}`, and the kinds of line that the classifier asks about.
# A list means any of its patterns. A term can use the terms above it. Write a ' in a pattern as \x27.
version: 1
terms:
  # Symptoms of a transient fault. They are the words of the libraries under most programs: the C library,
  # libcurl, OpenSSL, GnuTLS, Go's net and net/http, Node.js and undici, urllib3 and httpx, hyper, Java and .NET.
  status: '(?<![\w.-])(?:408|429|50[0234]|52[0-4])(?![\w/-]|\.\d)'
  server-error:
    - '(?i:(?:\bHTTP(?:/[\d.]+|_?Error)?|status(?:[ _]?code)?|\bcode|\berror|\bresponse|returned|\bgot|received|responded(?: with)?|server said|failed(?: with)?)[ :=("\x27\[]{1,4}(?:an? |HTTP |is )?){status}'
    - '{status}(?i:[ :(,"\x27-]{1,4}(?:(?:server|client) error|internal ?server|bad ?gateway|service|gateway|too ?many|request time|backend|first byte|error responses|response code|status code|server unavailable))'
    - '(?i:bad gateway|service (?:is )?(?:temporarily |currently )?unavailable|gateway time-?out|too many requests|internal server error)'
    - 'upstream connect error|no healthy upstream|unable to handle this request due to load|\bhttps?://\S+ - {status}$'
    - '\b(?:ServiceUnavailable|toomanyrequests|TOOMANYREQUESTS|E(?:429|50[0234])\b|FETCH_(?:429|50[0234])\b)'
    - '(?i:rate limit (?:exceeded|reached)|(?:exceeded|reached|hit) (?:a |the |your )?(?:\w+ ){0,2}rate limit|rate exceeded|(?:been|are|being) rate.limited)'
  no-connection:
    - '(?i:connection refused|actively refused|(?:could ?n.t|could not|cannot|unable to|failed to) connect to|no route to host|network is unreachable|failed to establish a new connection)'
    - '\b(?:ECONNREFUSED|ENETUNREACH|EHOSTUNREACH|ConnectException|NoRouteToHostException)\b|client error \(Connect\)'
  timed-out:
    - '(?i:(?:connection|connect|read|operation|request|socket|handshake|network|download|keyserver)(?: has)? (?:timed[ -]?out|time-?out\b(?![ =:]*\d))|i/o timeout|timeout (?:of \d+ seconds )?was reached|operation too slow|aborted due to timeout|trouble with your network connection)'
    - '\b(?:E(?:SOCKET)?TIMEDOUT|ERR_SOCKET_TIMEOUT|UND_ERR_\w*TIMEOUT|(?:Read|Connect|Socket|Connection|Response)Timeout(?:Error|Exception)?|(?:Read|Open)Timeout)\b'
    - 'Client\.Timeout exceeded|request canceled while waiting for connection|timeout awaiting response headers|HttpClient\.Timeout|https?://\S+: context deadline exceeded|urlopen error timed out|(?:https?://\S+|Request) timed out'
  cut-off:
    - '(?i:connection (?:was )?(?:reset|aborted|broken|closed (?:by|before|at|prematurely|unexpectedly))|reset by peer|forcibly closed|socket hang up|remote end closed|empty reply from server|:\d+ failed to respond|transfer closed with|server disconnected|other side closed|peer closed connection|premature (?:close|EOF|end of Content)|remote host terminated|socket disconnected before|response ended prematurely|end of file before message length|error (?:reading a body|decoding response body))'
    - '\b(?:ECONNRESET|ECONNABORTED|UND_ERR_SOCKET|IncompleteRead|RemoteDisconnected|ChunkedEncodingError|ContentTooShortError|NoHttpResponseException|SSL_ERROR_SYSCALL|SSLEOFError|UNEXPECTED_EOF_WHILE_READING|unexpected eof while reading)\b'
    - 'stream error: stream ID|HTTP/2 stream \d+ was (?:not closed|reset)|Error in the HTTP2 framing|http2: (?:server sent GOAWAY|client connection lost)|(?:Recv|Send) failure|GnuTLS recv error|TLS connection was non-properly terminated|Error in the pull function|Transferred a partial file'
    - '(?:https?://\S+|copy|read|download\w*|layer|blob\S*): (?:unexpected )?EOF\b|short read: expected|end of response with \d+ bytes missing'
    - '(?:read|write) tcp \S+->\S+: (?:use of closed network connection|write: broken pipe)'
  # A name that does not exist is usually gone for good, unless it is the name of a large service.
  large-service: '(?<![\w.-])(?:[\w-]+\.)*(?:github\.com|githubusercontent\.com|ghcr\.io|docker\.(?:io|com)|quay\.io|nvcr\.io|pypi\.org|pythonhosted\.org|npmjs\.org|yarnpkg\.com|crates\.io|golang\.org|maven\.(?:apache\.)?org|anaconda\.(?:org|com)|huggingface\.co|(?:archive|security)\.ubuntu\.com|deb\.debian\.org|rubygems\.org|nuget\.org)(?![\w-]|\.\w)'
  no-such-name: '(?i:could(?: not|n.t) resolve(?: host|:| \x27| proxy)|unable to resolve host|no such host|name or service not known|nodename nor servname|ENOTFOUND|UnknownHostException)'
  name-service:
    - '(?i:temporary failure (?:in name resolution|resolving)|server misbehaving|resolving timed out)|\bEAI_AGAIN\b|lookup address information: Try again'
    - '{no-such-name}'
  untrusted: '(?i:certificate verify failed|invalid peer certificate|certificate signed by unknown|certificate has expired|self.signed certificate|SSL certificate problem|unable to get local issuer)'
  # Other programs say the same in their own words: one for a link, and one for its breaking. Advice does not count.
  link: '(?i:\b(?:connection|socket|handshake|tls|ssl|network|dns|gateway|upstream|transport|transfer|download|upload|registry|mirror|server|service|endpoint|host)s?\b)'
  breaking: '(?i:\b(?:reset|dropped|lost|interrupted|broken|stalled|timed[ -]?out|unreachable|not reachable|unavailable|overloaded|(?:not|stopped) responding|did not respond|(?:closed|terminated|ended) (?:unexpectedly|prematurely|abruptly|early))\b)'
  broken-link:
    - '^(?!.*(?i:\b(?:if|may|might|whether|possibl[ey]|usually|ensure)\b)).*?(?:{link}:? (?:(?i:was|is|has|been|got|\w+ly) ){0,3}{breaking}|{breaking} (?:the |its )?(?i:connection|download|transfer)\b|(?i:\b(?:network|handshake|dns(?: lookup| resolution)?) (?:error|failure|failed)\b|(?:timed out|timeout) (?:while |when |during )?(?:connecting|downloading|fetching|uploading)))'
    - '(?i:alert[ _](?:handshake[ _]failure|internal[ _]error)|bad[ _]record[ _]mac|tls: internal error|EOF occurred in violation of protocol|temporar(?:y|ily) (?:server |network )?(?:error|problem|issue|overload)|try again (?:later|in a (?:few|moment|minute)))'
    - '\bERR_(?:CONNECTION_(?:RESET|CLOSED|TIMED_OUT)|NETWORK_CHANGED|STREAM_PREMATURE_CLOSE|HTTP2_\w+)|code = Unavailable|RemoteProtocolError|stream (?:error|terminated by RST_STREAM)'
  symptom: ['{server-error}', '{no-connection}', '{timed-out}', '{cut-off}', '{name-service}']
  transient: ['{symptom}', '{broken-link}']
  # A program tries again only what may pass. A transfer that failed once, for no stated reason, may be a typo.
  failed-transfer: '(?i:(?:(?:fail\w*|unable|could not|error) (?:to |while )?(?:download|fetch|pull|upload)|(?:download|fetch|upload)\b.{0,200} failed).{0,300}\bafter \d+ (?:attempts|retries|tries))'
  # Causes that no wait fixes.
  lasting:
    - '(?<![\w.:/#=-])4(?:0[0-79]|1\d|22)(?![\w/%-]|\.\d| ?[kKMG]i?B| ms)|{untrusted}'
    - '(?i:not found|no such (?!host)|does ?n.t exist|does not exist|denied|forbidden|unauthori[sz]ed|authenticat|credential|invalid|unsupported|not (?:supported|allowed|permitted)|no longer|deprecated and|checksum|mismatch|quota|billing|blocked|firewall|proxy(?!\.\w)|too large|treated as errors|\bkilled\b)'
  # The job has switched its network off, or one library's.
  offline: '(?i:outgoing traffic has been disabled|offline mode is (?:enabled|on)|(?<!library )in offline mode|network (?:access|connectivity) is disabled|--net(?:work)?[= ]none|\bunshare +(?:-\w*n|--net))|OfflineModeIsEnabled|Socket(?:Connect)?BlockedError'
  hub: 'huggingface|\bhf\.co\b'
  hub-offline: '\b(?:HF_HUB|HF_DATASETS|TRANSFORMERS)_OFFLINE ?[:=] ?["\x27]?(?i:1|true|yes|on)\b|local_files_only ?= ?True\b'
  # Some of the many hosts that these ask are always down.
  link-checker: '(?i:\blychee\b|linkcheck|link[ _-]check|check[ _-](?:\w+[ _-])?(?:links|urls)|checking \d+ (?:\w+ )?(?:links|urls)|(?:dead|broken) (?:link|url)|html-?proofer|\bmuffet\b|linkinator|urlchecker|awesome_bot|line +\d+\) +(?:broken|timeout))'

  # The host's GPU driver does not match its library, and a step that changes the driver may be why.
  driver-mismatch: 'Failed to initialize NVML: Driver/library version mismatch|NVML/RM version mismatch'
  driver-changed: '^(?:Setting up|Unpacking|Removing) (?:libnvidia-(?:compute|ml)|nvidia-(?:utils|driver|dkms|kernel)|cuda-drivers)|\b(?:rmmod|modprobe -r) .*nvidia|NVIDIA-Linux-\S+\.run'

  # The job's own servers: loopback, a socket file, a service container's bare name, or a name inside a cluster.
  local:
    - '(?i:\blocalhost\b)|(?<![\d.])(?:127\.\d+\.\d+\.\d+|0\.0\.0\.0)(?![\d.]|:53\b)|(?<![\w:])::1\b|unix://|\.sock\b|host\.docker\.internal'
    - '(?:(?:https?|tcp)://|host=\x27)[A-Za-z][\w-]*(?:[:/\x27"\s]|$)|connect to (?:host )?[A-Za-z][\w-]* port|\.(?:svc|local|test|invalid)\b[:/\x27"]'
  # The runner masks a host that is a secret, and nobody keeps their loopback secret.
  remote: '\bhttps?://(?:[\w-]+\.[\w.-]*[A-Za-z]{2}\b|\S{0,60}\*\*\*)|(?:host[ =]\x27?|tcp |connect to |E[A-Z_]{6,} )\*\*\*'
  public-address: '(?<![\d.])(?!(?:10|127|172\.(?:1[6-9]|2\d|3[01])|192\.168|169\.254|0)\.)(?:\d{1,3}\.){3}\d{1,3}:443\b'
  host: '(?:https?://|host=\x27)([\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,})\b'
  reserved-name: '(?:^|\.)(?:example(?:\.(?:com|org|net))?|test|invalid|internal|local|localhost)$'
  # Signs of a connection between the job's own processes.
  between-ranks: '(?i:\b(?:nccl|gloo|c10d|tcpstore|rendezvous|collective operation)\b)'
  inside:
    - '{between-ranks}'
    - '{local}|(?<![\d.])(?:10\.\d+|172\.(?:1[6-9]|2\d|3[01])|192\.168)\.\d+\.\d+(?![\d.]|:53\b)'
    - '(?i:\b(?:multiprocessing|dataloader|raylet|redis|postgres\w*|mysql|mongo\w*|database|webdriver|selenium|emulator|kubectl|port-forward|health ?check|readiness|smoke)\b|docker[ -]compose)'
  test-frame: '^\s+(?:at |File ").*(?:Tests?\.\w|\btest_\w+|[._](?:test|spec)\.\w)'
  # What a server prints when it starts or answers, and the status with which a bug in one shows.
  serving: '(?i:listening|running|serving|started|starting)\b.{0,40}\b(?i:on|at)\b.{0,20}{local}|{local}\S* .{0,50}"(?:GET|POST|PUT|HEAD) /'
  server-bug: '(?i:error:?|HTTP/[\d.]+|response\.\.\.) 500\b'
  # Wget says which address it asks, on a line above its error.
  wget-request: '^--\d{4}-\d\d-\d\d \S+--  |^https?://\S+:$|^Connecting to \S+ \([\d.:]+\)$'
  runs-a-file: '(?:^|[\s;&|(])(?:\./\w|(?:ba)?sh +[\w.]|make\b|[\w./-]+\.sh\s*$)'
  address: '[a-z]://|\b\d+\.\d+\.\d+\.\d+\b|\blocalhost\b|::1\b|\bhost=|connect to \S+ port'
  # A command met what an earlier attempt of the same script had made, or missed what that one had taken away.
  left-over:
    - '(?i:already (?:exists|in use|applied|added|mounted|running|initialized)|\bfile exists|previously applied|cannot re-?use a name)'
    - 'AlreadyExists|FileExistsError|\bEEXIST\b|\bEADDRINUSE\b|Directory not empty|patch does not apply|port is already allocated|^replace .*\? \[y\]es'
    - '^(?:mv|rm|rmdir|gzip|gunzip): .*No such file or directory'
  # A line that only shows source code or a command, or what a test expects.
  quoted:
    - '^(?:\++ |\$ |\[command\]|##\[(?:group|debug|command)\]|>?\s*(?:\d+ +\| |raise |assert |except |throw |echo |print\(|# |// ))'
    - '\bPASSED\b|^\s*(?:✓|✔|ok \d|--- PASS|=== RUN)|(?i:\b(?:mock|fake|simulat|inject)(?:ed|ing)\b)'
  warning: '^[\W\d]*(?:(?:npm|pnpm) )?(?i:warn(?:ing)?\b|W:|Ign:)|level=warn|(?i:ignor(?:ed|ing)\b|falling back|non-fatal|continuing)'
  retrying: '(?i:\bretrying\b|will retry|trying again|before (?:retry|trying)|tries remaining|retries left)'
  # Output that only comes after a download worked.
  recovered: '^(?:Successfully (?:installed|built|tagged|downloaded)|Status: (?:Downloaded newer|Image is up to date)|added \d+ packages|Setting up \S+ \(|\[INFO\] BUILD SUCCESS|BUILD SUCCESSFUL|Installed \d+ packages?|=+ test session starts|HEAD is now at)|\s+saved \[\d+/\d+\]$'
  error: '(?<![\w./-])(?i:errors?|fatal|fail(?:ed|ures?|ing|s)?|panic|cannot|can.t|could not|unable to|not found|no such|denied|invalid|illegal|missing|mismatch|(?:un)?expected|undefined|exceed(?:s|ed)|timed out|does not|not (?:available|allowed|supported))(?![\w/-]|\.\w)|[A-Za-z](?:Error|Exception):'
  exception: '^(?:E +)?[\w.]*(?:Error|Exception|Timeout)\b|^E +assert '
  # These are mistakes in the program itself. Node.js also gives a TypeError for a request that failed.
  own-error: '\b(?:(?:Name|UnboundLocal|Syntax|Indentation|Attribute|Import|ModuleNotFound|Key|Index|ZeroDivision|Recursion|Reference|Type)Error(?=: (?!fetch failed|terminated|Failed to fetch))|NullPointerException)'
  # The line with which a runtime reports an exception that nothing caught. Python's is found by its traceback.
  uncaught:
    - '^(?:Uncaught )?(?:[\w$]+(?:\.|::))*[A-Z]\w*(?:Error|Exception)(?: \[\w+\])?: '
    - '^Exception in thread "|^Unhandled [Ee]xception[.:] |^(?:PHP )?Fatal error: +Uncaught|^\S+:\d+:in [`\x27].*\([\w:]+\)$|^\*\* \(\w'
    - '^terminate called |^libc\+\+abi: terminating|(?:^|\d )Aborted(?:$|  | \(core dumped)'
  thrown: '^(?:Error(?: \[\w+\])?|Exception): '  # These words count only with a stack under them.
  stack: '^\s|^Caused by: |^\}$'
  handled: 'Exception ignored'
  exception-cue: ['{uncaught}', '{thrown}', 'File "']
  child-failed: 'CalledProcessError|ChildFailedError|ProcessExitedException|Command failed|\bAborted\b|(?i:exit(?:ed with)? (?:status|code))'
  other-process: '(?i:return_?code|exit_?code|(?:process|server|worker|engine)\b.{0,40}\b(?:died|exited|terminated|failed|crashed))'
  signalled: 'KeyboardInterrupt|SignalException|SIG(?:TERM|INT)|[Ss]ignal:? (?:2|15)\b'
  assertion: 'Assertion|^E +assert '
  chained: 'The above exception was the direct cause|During handling of the above exception'
  # Lines of a script whose programs do not decide its exit code.
  in-trap: '\btrap\s.*\s(?:EXIT|ERR|0)\b'
  forgiven: '\|\|\s*(?:true\b|:(?:\s|;|$)|echo\b[^;&]*$)'
  # Lines that say only that something failed.
  runner-exit: '^(?:##\[error\]|Error: )Process completed with exit code (-?\d{1,10})'
  action-error: '^(?:##\[error\]|Error: )(?!Process completed)'
  exit-code: '(?i:exit(?:ed)?(?: with)?(?: (?:status|code|error|value))+:? *[-(`]?\d|exited with \d|non-zero (?:exit|code|status)|error code \(?\d\b|returned \d\b|failed with status \(\d)'
  closing:
    - '{exit-code}'
    - '^npm (?:ERR!|error) (?:code ELIFE|errno \d|Test failed|Failed at|This is (?:probably|most)|A complete log|Lifecycle script|command |path |\S+@\S+ \S+: `|\s*\S+\.log$|$)|ELIFECYCLE|^info Visit |^\(See full trace|recipe for target .* failed|^rake aborted|^(?:\S+ )?(?:Found )?\d+ errors?(?: generated| found)?\.?$|^\W*(?:BUILD|Build|TEST) (?:FAILED|FAILURE|failed)\W*(?:in .*)?$'
    - '^(?:g?make|ninja)\S*: (?:\*\*\*|Leaving|build stopped)|^Done\. Your build|^Your build has been stopped|^##\[(?:end)?group\]|^\W*$'
    - '^Cleaning up orphan|^Terminate orphan|Job failed|Failure - Main|exitcode \x27\d'
  no-message: '^\s*(?:E +|Caused by: )?[\w$.:]*\w(?:Error|Exception):?$'
  frame: '^\s+(?:at |from \S+:\d|File ")|^\S+:\d+:in [`\x27][^\x27]*\x27$'
  # What programs and their callers print on their way out, after the error that ended them.
  follow-up:
    - '^\s(?!.*(?:\berror(?:\[\w+\])?: |\bFAIL)|\s*\d+:\d+ +\S)|^\s*(?:[×╰│├|]|at |Caused by|\.\.\.|File ")'
    - '(?i:(?:fail\w*|unable|could ?n.t|could not|cannot|can.t|errors?|problem)\b.{0,60}?\b(?:download|fetch|retriev|install|resolv|pull|push|clon|upload|transfer|connect|solve|get|load|quer|updat|sync|request|access|login|log in|authoriz|copy|reach|sav|restor|provision|launch|start|creat|initializ|obtain|acquir|lock|prepar|set ?up|check ?out|read from remote|smudge))'
    - '(?i:\b(?:download|fetch|install|resol|pull|push|clon|upload|transfer|connect|request|checkout|command|process|build|job|step|task|attempt|retries|filter|setup|login|sync|update)\w*\b.{0,200}?\b(?:fail|error|abort|exhaust|did not complete|incomplete))'
    - '(?i:^\W*(?:hint|note|help|info|notice|tip|warn(?:ing)?|see|please|for more|learn more|try|run with|get more help|make sure|check|if you|you (?:can|may)|this (?:is|error|may|could|can)|details?|more details|caused by|original error|abort(?:ed|ing)|giving up|exiting|terminat|clean(?:ing)? ?up|remov(?:ing|ed)|stopping|elapsed|total time|finished at)\b)'
    - '{retrying}|{chained}|^Traceback \(most|^\++ (?:(?:exit|sleep|return|rm|set|echo|trap|cleanup|local|popd|cd)\b|\x27?\[|\(\(|\w+=\S*$)|^At line:|^\+ (?:[A-Z]\w+-[A-Z]|~~)|^##\[(?:debug|warning)\]|^::'
    - '^(?:npm (?:ERR!|error)|\[(?:ERROR|INFO)\]|\[error\] Total time|➤ YN0000: (?:└|.*Failed with errors)|[EWN]: |Err:|Ign:|Get:|Hit:|Fetched |Reading |Building dependency)'
    - '^(?:\d{3} )?(?:Bad Gateway|Service Unavailable|Gateway Time-?out|Too Many Requests|Internal Server Error)$|^-- Configuring incomplete|^CMake Error at \S*FetchContent|^Call Stack \(most'
    - '^\* (?:Try|What went wrong)|^> |^BUILD FAILED|actionable tasks?|^Deprecated Gradle|^(?:Loading|Analyzing|FAILED: Build did NOT|ERROR: (?:Analysis of|Build did NOT|Skipping|.*no such (?:package|target)|.*errors? encountered))|^Target \S+ failed'
    - '^(?:Docker|Container)file\S*:\d+|^CANCELED|^DONE \d|^View build details|\b(?:Pulling|Pulled|Waiting|Interrupted|Retrying in|Download complete|Pull complete|context canceled)\b'
    - '^(?:gzip|tar|xz|bzip2|unzip)\b.*(?:end of file|EOF|Child|not recoverable|not in gzip|not look like|Exiting)|^Node\.js v\d|^NVML library version: |^\W{0,3}\w{0,12}\W{0,3}$'
    - '^fatal: (?:early EOF|expected|fetch-pack|index-pack|the remote end|protocol error|could not fetch)|^(?:fetch|send)-pack: |^Everything up-to-date|bytes of body are still expected|^error: Unable to find [0-9a-f]{40}|^while processing commit|^and the repository exists|^Errors logged to|git lfs logs'
    - 'No matching distribution found|\(from versions: none\)|subprocess-exited-with-error|metadata-generation-failed|^Could not fetch URL|Unable to locate package|no installation candidate|unable to select packages|unsatisfiable constraints'
    - '^(?:An HTTP error occurred|HTTP errors are often|If your current network|a support request|CF-RAY: |A remote server error|A 500-type error|fulfill a valid|try your request|of the remote server|\x27?https?://\S+$)|^The operation was canceled|^##\[error\]The operation was canceled|core dumped|^goroutine \d|for more information|^terminate called|^libc\+\+abi: terminating|^`\$ |^Error: (?:Docker|buildx) |^</?[a-zA-Z!]'
    - '^You (?:are using pip version|should consider upgrading)|(?i:\bre-?run .{0,40}(?:using|with) (?:the )?-)|^Execution halted|no cached repo(?:sitory)?\b|^Update Complete\. ⎈|^build finished with problems, 1 warning\b'
    - 'dependencies of derivation|failed to commit transaction|^Errors occurred, no packages|^CMake Error at \S*download|^error: building \S+ failed with|^FAIL\s+\S+ \[setup failed\]|^\S+: exit \d+ \([\d.]+ seconds\)|^\s+evaluation failed'
  # A runner of several environments prints this for each that failed. One outage explains only one of them.
  environment-failed: '^\s+\S+: FAIL code \d|^nox > Session \S+ failed'

  # The reports of pytest and unittest, for rules with `in-tests`.
  test-dots: '^(?:\S+\.py |(?=\S*\.))[.sxX]*F[.sxXFE]*(?: +\[ *\d+%\])?$'
  test-summary: '^(?:FAILED|ERROR) \S+\.py\b'
  test-heading: '^_+ (?!_ ).+ _+$|^(?:ERROR|FAIL): \w+ \('
  captured: '^-+ Captured '
  test-end: '^=+ .+ =+$|^Ran \d+ tests? in'
  subprocess-failed: '^E +[\w.]*CalledProcessError|^>\s+assert \S*\.returncode == 0'
  # In a test, a refused connection or an unknown name is more often a sandbox's, and a 500 the request's doing.
  host-was-down: '^(?!.*(?:\b500\b|{no-connection}|{name-service})).*?(?:{server-error}|{timed-out}|{cut-off})'
  mocked: '(?i:mock|\bfake|monkeypatch|side_effect|cassette|\bvcr\b|respx|httpretty|@responses|responses\.add|\bstub)'
  tests-a-fault: '(?i:retr(?:y|ies)|backoff|time_?out|offline|unavailable|unreachable|outage|rate_?limit|_errors?|_fail|links?\b|urls\b|_(?:429|50\d))'
  failed-count: '(?:^=* ?|, )(\d+) (?:failed|errors?)\b(?=.* in \d)'
  test-result: '::\S+ (?:FAILED|ERROR)|^\S+\.py::.* (?:FAILED|ERROR)\b|^\[gw\d+\] .{0,8}(?:FAILED|ERROR) '
  test-start: '^=+ test session starts|{test-dots}|{test-summary}|{test-heading}|^=+ (?:FAILURES|ERRORS) =+$|{test-result}|\.\.\. (?:FAIL|ERROR)$'
  test-progress: '^=+ (?:FAILURES|ERRORS) =+$|{test-result}|^E   |{test-dots}'
  test-output: ['{test-summary}', '{test-heading}', '{exception}', '{failed-count}', '^FAILED \(|^E |^!+ Interrupted']
  # No format holds for a command that is only shown, or for a test that passed.
  no-failure: '^(?:\++ |\$ |##\[(?:group|debug|warning)\])|^\s*(?:✓|✔|ok \d|--- PASS|=== RUN)|^(?:\S+::\S.* |\[gw\d+\] .{0,8})PASSED\b(?!.*\] (?:FAILED|ERROR)\b)'
  # A line that has the words of a real failure, and is none unless a format names or counts a failure in it.
  harmless: ['{no-failure}', '^(?!\[warn\] Code style)\W*(?i:warn(?:ing)?\b)|[a-z]Warning: |\(ignored\)$|^FAIL\s+\S+ \[setup failed\]|\b(?:0|[Nn]o) (?:errors|failures|failed)\b(?!.*[1-9])|\bPASSED\b|(?i:\b(?:attempt|try|retry) #?\d+ ?(?:of|/) ?\d+\W{1,3}failed)']
