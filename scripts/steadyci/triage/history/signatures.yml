# What is left out when two runs' failures are compared. The failures themselves are found by the table in
# classify/builtin/failures.yml. Write a ' in a pattern as \x27.
version: 1

# These lines report progress. Where they are no error, they say nothing of the failure beside them.
routine:
  - '^\W*(?:\w+ \| )?(?:\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d|(?i:info|debug|trace)\b)'
  - '^\W*(?i:transferring|download|fetching|extracting|resolv|sha256:|done\b|cached|canceled|progress)|\dB/s\b'

# These lines may be items of a list of what is wrong: files, rows of a table, or a diff.
listed:
  - '^\s*[|│*•+-]|\w[/\\][\w.-]*\w\.[A-Za-z]\w{0,5}\b|^\s*[\w.-]+\.[A-Za-z]\w{0,5}(?::|$)'

# The program did not print all that failed.
cut-short:
  - 'too many errors|only showing the first \d+|\b(?:and|\.\.\.) \d+ more (?:errors|failures|problems|issues)|(?i:(?:output|log|step) (?:has been |was )?truncated)|errors? (?:are|were) not shown'

# What differs between two reports of one failure, and what stands in its place. Small whole numbers stay.
varying:
  - ['\d{4}[-/]\d\d[-/]\d\d(?:[T _]\d\d[:_-]\d\d[:_-]\d\d(?:[.,_]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?|\b\d\d:\d\d(?::\d\d)?(?:[.,]\d+)?\b|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:\d+ )?[A-Z][a-z]{2} +\d+', 'TIME']
  - ['(?i)(?:/private)?(?:/var/folders/\S+?/T|/tmp|[\\/]_?temp)[\\/](?:pytest-of-\w+[\\/]pytest-\d+[\\/](?:popen-gw\d+[\\/])?)?[^\s\\/:\x27"]+', 'TMP']
  - ['(?:[A-Z]:)?[\w./\\-]*[\\/](?:_work|work|__w|a)[\\/]([\w.-]+)[\\/]\1[\\/]', '']
  - ['(?i)\b[0-9a-f]{4,}(?:[-:][0-9a-f]{4,}){2,}\b|\b0x[0-9a-f]+|(?<![a-z0-9])(?=[a-f]*\d)[0-9a-f]{7,}(?![a-z0-9])|(?<=\w@)[0-9a-f]{5,8}\b', 'ID']
  - ['(\.[A-Za-z]\w*|file)(?::\[?\d+(?:[:,-]\d+)*\]?|\(\d+(?:,\d+)?\))|^\s*\d+:\d+\b|\b(?:line|column|col|position)[ =:]+\d+|^@@ .* @@|^\s*>? ?\d+ +\|', '\1']
  - ['(?<![\w.])(?:\d+[hm] ?)*\d+(?:\.\d+)? ?(?:[nµum]?s|secs?|seconds?|m|min|minutes?|[kKMG]i?B|bytes|%)(?!\w)|\b\d{1,3}(?:\.\d{1,3}){3}\b|(?<![\w.])\d+\.\d+(?:e-?\d+)?(?![\w.])|\d{4,}(?<![A-Z]\d{4})', 'N']
  - ['\[ *(?:[\w-]+ +)?\d+/\d+\]|^#\d+ |\b(?:gw|rank ?|[Tt]hread-|goroutine |pid[ =]|GPU |cuda:)\d+', '']
