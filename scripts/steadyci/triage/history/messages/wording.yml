# How the words and numbers of two failures are compared. The failures themselves are found by the table in
# classify/builtin/failures.yml. A list means any of its patterns. Write a ' in a pattern as \x27.
version: 1

terms:
  # These lines report progress. Where they are no error, they say nothing of the failure beside them.
  logged:
    - '^\W*(?:\w+ \| )?(?:\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d|(?i:info|debug|trace)\b)'
  progress:
    - '^\W*(?i:transferring|download|fetching|extracting|resolv|sha256:|done\b|cached|canceled|progress)|\dB/s\b'
  # These lines may be items of a list of what is wrong: files, rows of a table, or a diff.
  listed:
    - '^\s*[|│*•+-]|\w[/\\][\w.-]*\w\.[A-Za-z]\w{0,5}\b|^\s*[\w.-]+\.[A-Za-z]\w{0,5}(?::|$)'
  table-row:
    - '^\s*(?:[|│┃].*[|│┃]|[+┌├└┏┡][-=+─━┬┼┴┳╇]+[+┐┤┘┓┩])$'
  # The program did not print all that failed.
  cut-short:
    - 'too many errors|only showing the first \d+|\b(?:and|\.\.\.) \d+ more (?:errors|failures|problems|issues)|(?i:(?<!full )(?:output|log|step) (?:has been |was )?truncated)|errors? (?:are|were) not shown'
  # A job says where its files lie.
  workspace:
    - '(?:Working directory is \x27|rootdir: )((?:[A-Z]:)?[/\\][^\x27,\s]{4,300})'

  # The one figure that sums up a comparison: PyTorch, NumPy, pytest.approx, GoogleTest, unittest, Jest.
  # With it, the message's other numbers do not count.
  decisive:
    - '(?i:\b(?:greatest|max(?:imum)?|largest)[ _](?:abs(?:olute)?[ _.]?)?(?:diff(?:erence)?|err(?:or)?|deviation)\b)(?: among violations| is| of| was)?[ :=]+(?:tensor\()?(?=[-\dni])'
    - '^\s*Absolute difference: |The difference between .* is (?=\S+, which exceeds)|\((?=\S+ difference\))|Received difference: +|Tried to allocate '
  compared-elements:
    - 'Mismatched elements: \d+ / (\d+)'
  # These lines of a message come and go, or only repeat another.
  filler:
    - '^\s*(?:\?[\s^+-]*$|[\^~\s]+$|Use -v |\.\.\.Full output truncated|Omitting \d+ identical|First \d+ mismatches|Mismatch at ind|Diff is \d+ char|Skipping \d+ identical)'
    - '^\s*(?:at |File "|Traceback \(most|\d+ +\||\|[\s^]*$|duration_ms: |Exception raised from |frame #\d|\.\.\. \d+ (?:more|lines))|node:(?:internal|async_hooks)|^\s*(?:async |new )?\S+ \(\S+:\d+:\d+\)$'
  # pytest explains the parts of an assertion. They count only if the assertion shows no value itself.
  explained-part:
    - '^\s*\+ +(?:where|and) '
  no-values:
    - '\bassert (?:not )?(?:False|True|None|np\.(?:False|True)_|tensor\((?:False|True)\b.*\))$'
  raised:
    - '^\s*[\w.]*(?:Error|Exception): '
  unordered:
    - '^\s*(?:Extra items in the|Items in the \w+ set but|Differing items:)'
  # In a message with such words, a number was measured against a limit, so whole numbers are figures too.
  limit:
    - ' [<>]=? |[<>]=? ?\(?-?\d|(?i:\b(?:(?:greater|less|more|fewer|higher|lower|slower|larger|smaller) than|exceed\w*|above|below|at (?:least|most)|too (?:low|high|slow|many|few|large|small|long|much)|latency|slow|limit|budget|threshold|regress\w*)\b)'
  equality:
    - '[=!]=|(?i:\b(?:expected|received|actual|equal\w*|got|want|left|right|which is|match\w*|mismatch\w*)\b)'
  # Such numbers are names, so 404 is not near 503.
  codes:
    - '(?i:status|code\b|\brc\b|\bexit|errno|signal|version)'
  # The numbers in these must be equal.
  exact:
    - '\b\d+(?: ?[x×] ?\d+)+\b|[(\[]\d+(?:, ?\d+)*,?[)\]](?! ?(?:[<>]|vs ))'
    - '(?i:\b(?:shape|size|dim(?:ension)?|length|stride|version|python|cuda|torch)s?(?: of| is)?[ :=]{1,3})\d+(?:\.\d+)*(?![\w.]| ?[kKMG]i?B)'
  # The numbers in these do not count.
  index:
    - '(?i:\b(?:ind(?:ex|ices)|idx|position|offset|row|element|step|iter(?:ation)?|epoch|seed|attempt|trial|round|sample|worker|port|id)[ :=#]{1,3}|\bbatch #?|\b[ijk] ?= ?)[(\[]?\d+(?:, ?\d+)*(?![\w]|\.\d),?[)\]]?'
    - '(?<=[a-z_\]])\[\d+(?:, ?\d+)*\]|(?<=[\w\]]):\d{4,5}\b|(?<=contains )\d+(?= failed subtest)'
  incidental:
    - '(?<=[\w\]]):\d{4,5}\b|(?i:\b(?:seed|port|id)[ :=#]{1,3})\d+|(?<![\w.])\d{7,9}(?![\w.])'
  count:
    - '(?<![\w.])\d+(?= (?:of|out of) \d| ?/ ?\d| (?:\w+ )?(?:mismatch|differ|wrong|bad\b|errors|failures|failed|lost|missing|leak|dropped|NaNs?\b))'
    - '(?<=assert )\d{2,}(?= == 0$)|(?<=assert not )\d{2,}$'

# What differs between two reports of one failure, and what stands in its place.
varying:
  - ['^\[?[IWEF]\d{3,4} (?=\d\d:\d\d:)', '']
  - ['\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d[:_-]\d\d[:_-]\d\d(?:[.,_]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?|\b\d\d:\d\d(?::\d\d)?(?:[.,]\d+)?\b|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:\d+ )?[A-Z][a-z]{2} +\d+', 'TIME']
  - ['(?i)(?:/private)?(?:/var/folders/\S+?/T|/tmp|[\\/]_?temp)[\\/](?:pytest-of-\w+[\\/]pytest-\d+[\\/](?:popen-gw\d+[\\/])?)?[^\s\\/:\x27"]+|\.tmp[a-z0-9]{6}\b|(?<=[\\/])tmp\w{8}\b', 'TMP']
  - ['(?<![\w.@+/\\-])(?:[A-Z]:|TMP)?(?:[\\/][\w.@+-]+){0,12}?[\\/](?:([\w.-]+)[\\/]\1|(?:site|dist)-packages)(?:[\\/]|(?![\w.-]))', '']
  - ['(?i)\b[0-9a-f]{4,}(?:[-:][0-9a-f]{4,}){2,}\b|\b0x[0-9a-f]+|(?<![a-z0-9])(?<!\d\.)(?=[a-f]*\d)(?!\d{1,9}\b|\d+\.\d)[0-9a-f]{7,}(?![a-z0-9])|(?<=\w@)[0-9a-f]{5,8}\b|\b\d{1,3}(?:\.\d{1,3}){3}\b', 'N']
  - ['(\.[A-Za-z]\w*|file)(?::\[?\d+(?:[:,-]\d+)*\]?|\(\d+(?:,\d+)?\))|^\s*\d+:\d+\b|\b(?:line|column|col|position)[ =:]+\d+|^@@ .* @@|^\s*>? ?\d+ +\|', '\1']
  - ['\[ *(?:[\w-]+ +)?\d+/\d+\]|^#\d+ |(?:\b|_)(?:gw|[Rr]ank[ :=]{0,2}|[Tt]hread[- ]|goroutine |(?i:pid|process)[ :=]{1,2}|GPU |cuda:)\d+|(?<=\x27 )\(\d+\)(?= panicked)|(?<=: )\d+(?= (?:Segm|Abort|Killed|Bus ))', '']
