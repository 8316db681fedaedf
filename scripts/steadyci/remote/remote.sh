# shellcheck shell=bash disable=SC2015,SC2016,SC2086
# The machine's side, sent with each call: VERB TOKEN [JOB ARGUMENT...].
# Standard output is the token on a line, then data. The last line of standard error is the token and a reply.
# Small records are symbolic links, which appear whole or not at all, even on a full disk.

verb=$1 token=$2 id=${3-}
work=$HOME/steadyci job=$HOME/.steadyci/$id uploads=$HOME/.steadyci/uploads
step_files=(output summary env path)

greet() { echo "$token"; }

reply() {
  printf '\n%s %s\n' "$token" "$*" >&2
  exit 0
}

refuse() {
  greet
  reply error
}

# Sets boot and kills. The kernel counts kills for lack of memory, those inside containers too.
read_kernel() {
  local key value
  read -r boot </proc/sys/kernel/random/boot_id
  kills=0
  while read -r key value; do
    if [ "$key" = oom_kill ]; then kills=$value; fi
  done </proc/vmstat
}

# Sets docker to the command that reaches Docker's daemon. On a new machine that can need sudo.
find_docker() {
  for docker in docker "sudo -n docker"; do
    if timeout 20 $docker info >/dev/null; then return; fi
  done
  return 1
}

docker_() {
  type -P docker >/dev/null && { timeout 20 docker "$@" || timeout 20 sudo -n docker "$@"; } 2>/dev/null
}

# The script's session, whatever bears its mark, the given processes, and the descendants of them all.
tree() {
  local marked
  marked=$(grep -lsxzF "STEADYCI_JOB=$id" /proc/[0-9]*/environ | cut -d/ -f3 | tr '\n' ' ')
  ps -e -o pid=,ppid=,sid=,stat= | awk -v session="$(cat "$job/session")" -v seeds="$marked $*" '
    BEGIN { split(seeds, list); for (i in list) ours[list[i]] }
    $4 !~ /^Z/ { parent[$1] = $2; if ($3 == session) ours[$1] }
    END {
      do {
        more = 0
        for (p in parent) if (!(p in ours) && (parent[p] in ours)) { ours[p]; more = 1 }
      } while (more)
      for (p in parent) if (p in ours) printf "%s ", p
    }'
}

end_tree() {
  local round signal pids=() since own other day time zone
  for round in {0..60}; do
    read -ra pids <<<"$(tree "${pids[@]}")"
    ((${#pids[@]})) || break
    if ((round == 0 || round > 40)); then
      ((round)) && signal=KILL || signal=TERM
      for pid in "${pids[@]}"; do
        kill -s "$signal" "$pid" || { [ -d "/proc/$pid" ] && sudo -n kill -s "$signal" "$pid"; }
      done 2>/dev/null
    fi
    sleep 0.1
  done
  # Containers are children of Docker's daemon, not of the script.
  if own=$(readlink "$job/container"); then docker_ kill "$own" >/dev/null; fi
  read -r _ _ since <<<"$(readlink "$job/started")"
  docker_ ps --format '{{.ID}} {{.CreatedAt}}' | while read -r other day time zone _; do
    if (($(date -d "$day $time $zone" +%s) >= since)); then docker_ kill "$other" >/dev/null; fi
  done
}

# Becomes the user's script, on the machine or in a container: enter JOB WORK SHELL.
# Standard input is each variable and then the job's id, each ended by a zero byte.
enter() {
  local field fields=() save
  while IFS= read -r -d '' field; do fields+=("$field"); done
  [ "${fields[*]: -1}" = "${1##*/}" ] || exit 125
  exec </dev/null
  set -- "$1" "$2" "$3" "$BASH" "$PATH" "${fields[@]:0:${#fields[@]}-1}"
  # Bash can only read some functions back with extglob on.
  printf -v save '{ echo shopt -s extglob; declare -f; shopt -p extglob; echo unset BASH_ENV; } >%q; export -p >%q' \
    "$1/profile" "$1/variables"
  unset field fields
  if [ "$3" = login ]; then
    # A profile may exit or start another shell, so it runs apart and only hands over what it set.
    (cd && "$4" --login -i -c "$save") >/dev/null 2>&1
    [ -s "$1/variables" ] || { echo "The login profile ended its shell. Use shell: plain." && exit 1; }
    # shellcheck disable=SC1091
    . "$1/variables" 2>/dev/null
    export BASH_ENV=$1/profile PATH=$PATH:$5
  fi
  cd "$2" || exit
  # From here on, any variable may be the user's.
  export GITHUB_WORKSPACE=$2 GITHUB_OUTPUT=$1/output GITHUB_STEP_SUMMARY=$1/summary \
    GITHUB_ENV=$1/env GITHUB_PATH=$1/path "${@:6}"
  PATH=${STEADYCI_PATH:+$STEADYCI_PATH:}$PATH
  unset STEADYCI_PATH
  # Only the setup script has attempts. pip tells some outages to its log alone.
  if [ -n "${STEADYCI_ATTEMPT-}" ]; then export PIP_LOG=${PIP_LOG:-$1/pip}; fi
  exec "$4" --noprofile --norc -e -o pipefail "$1/script"
}

# With --user in its options, a container's user gets the working folder and may write the job's files.
lend() {
  local owner
  owner=$($docker exec "$container" bash -c 'echo "$UID:${GROUPS[0]}"' 2>/dev/null) && [[ $owner != 0:* ]] &&
    $docker exec --user 0 "$container" bash -c \
      'chown -hR "$1" "$3" && chown -hR ":${1#*:}" "$2" && chmod -R g+rwX "$2"' lend "$owner" "$job" "$work"
}

launch() {
  local bash=("$BASH")
  echo "$BASHPID" >"$job/session"
  export STEADYCI_JOB=$id
  # The variables go through standard input, because a command line is public and sudo drops the environment.
  if [ -n "$container" ]; then
    lend
    read -ra bash <<<"$docker exec -i -e STEADYCI_JOB=$id $container bash"
  fi
  exec setsid "${bash[@]}" -c "$(declare -f enter)"'; enter "$@"' steadyci "$job" "$work" "$shell" \
    < <(printf '%s\0' "${fields[@]:1}")
}

# A container writes as its own user. Its files go to this user, who must download and replace them.
reclaim() {
  $docker start "$container" &&
    $docker exec --user 0 "$container" bash -c 'chown -hR "$(stat -c %u:%g "$1/..")" "$@"' chown "$job" "$work"
}

# Outlives the connection, and holds the lock for as long as the script runs.
# Standard input is the script, each variable and the job's id, each ended by a zero byte.
supervise() {
  local limit=$1 shell=$2 container=$3 docker=$4 fields before since event code name
  local late=0 containers=0 whole=1 wrote=0
  mapfile -d '' -t fields
  [ "${fields[*]: -1}" = "$id" ] || exit
  exec 9>>"$job/lock"
  flock -n 9 && [ ! -L "$job/started" ] || exit
  printf %s "${fields[0]}" >"$job/script" || refuse
  for name in log "${step_files[@]}"; do : >"$job/$name" || refuse; done
  [ -z "$container" ] || ln -sf "$container" "$job/container" || refuse
  read_kernel
  before=$kills
  printf -v since '%(%s)T' -1
  ln -s "$boot $kills $since" "$job/started" || refuse
  sync "$job"
  exec </dev/null >/dev/null 2>&1
  # The log is behind a pipe, or `echo >/dev/stderr` would empty it.
  exec 7< <(
    exec 6>&1 9>&-
    {
      (launch) 2>&1 6>&-
      echo "exit $?" >&6
    } | {
      cat >>"$job/log" || { ln -s 1 "$job/cut" && cat >/dev/null; }
    }
  )
  read -r -t "$limit" -u 7 event code
  if (($? > 128)); then
    late=1
    end_tree
    read -r -t 10 -u 7 event code || event=exit code=137
  fi
  [ "$event" = exit ] || exit
  read -r -t 2 -u 7 _ # Until the log is complete. A process left in the background may keep it open.
  read_kernel
  if ((code || kills > before)); then
    containers=$(docker_ events --since "$since" --until "$(date +%s.%N)" --filter event=oom | grep -c .)
  fi
  if [ -L "$job/cut" ]; then whole=0; fi
  if [ -n "$container" ]; then reclaim 9>&-; fi
  for name in "${step_files[@]}"; do
    if [ -s "$job/$name" ]; then wrote=1; fi
  done
  ln -s "$code $late $((kills - before)) $containers $whole $wrote" "$job/result"
}

# The supervisor left no result. Replies whether the machine restarted, and the kills since the start.
lost() {
  local first before
  read_kernel
  read -r first before _ <<<"$(readlink "$job/started" || echo "$boot $kills")"
  [ "$boot" = "$first" ] || reply lost 1 0
  reply lost 0 $((kills - before))
}

follow() {
  local sent=$1 running=1 size result
  greet
  while ((running == 1)); do
    flock -s -w 0.25 "$job/lock" true
    running=$?
    size=$(stat -c %s "$job/log") && ((size >= sent)) || lost
    if ((size > sent)); then
      dd if="$job/log" bs=256K iflag=skip_bytes,count_bytes skip="$sent" count=$((size - sent)) status=none ||
        exit
      sent=$size
    fi
  done
  result=$(readlink "$job/result") && reply ended "$sent" "$result"
  lost
}

# Safe to repeat: of any number of supervisors, one gets the lock and finds no record of a start.
start() {
  local tool
  for tool in setsid flock dd stat ps awk; do
    type -P "$tool" >/dev/null || { echo "$tool is not installed" >&2 && refuse; }
  done
  mkdir -p "$work" "$job" && chmod 700 "$job" || refuse
  printf %s "$BASH_EXECUTION_STRING" >"$job/supervisor.$$" || refuse
  # This returns when the supervisor lets go of the connection's streams.
  if [ -n "$(setsid -f "$BASH" "$job/supervisor.$$" supervise "$token" "$id" "$@")" ]; then
    greet
    exit 0
  fi
  [ -L "$job/started" ] || exit
  follow 0
}

# A line of Base64 for each file that the script may write for its step, cut at the given size.
send_step_files() {
  local name
  greet
  for name in "${step_files[@]}"; do
    if [ -f "$job/$name" ]; then
      head -c "$1" "$job/$name" | base64 -w 0
      ((PIPESTATUS[0] == 0 && PIPESTATUS[1] == 0)) || reply error
    fi
    echo
  done
  reply ok
}

# gpu SECONDS PROBE [COMMAND...] gives nvidia-smi's report, its exit code on a line, and what the Python
# program PROBE prints. COMMAND leads into a container. On a broken GPU either program can hang where no
# signal ends it, so they are only read from, and never waited for.
gpu() {
  greet
  timeout "$1" head -c 4M < <(
    exec 2>&1 </dev/null
    timeout -s KILL "$1" "${@:3}" nvidia-smi -q -x
    printf '\nexit %s\n' "$?"
  ) && [ -n "$2" ] && {
    # What head has read is lost when it is ended, so the probe has a head of its own.
    timeout "$1" head -c 64K < <(timeout -s KILL "$1" python3 -I -S -c "$2" 2>/dev/null </dev/null) ||
      echo "steadyci-cuda: hung"
  }
  reply ok
}

# The size, time and path of each file that standard input names. An uploaded file has a whole second for its
# time, so any write to it shows.
stamps() { (cd "$work" && xargs -r -d '\n' stat -L --printf '%s %.9Y %n\n' 2>/dev/null) || true; }

# Keeps what tar has just unpacked, so that no later download takes it for a script's result.
note_upload() {
  sed -n '\,/$,!s,^,./,p' "$uploads/names" | stamps >"$uploads/new" &&
    cat "$uploads/new" >>"$uploads/files" &&
    sed -n 's,\(.*\)/$,./\1,p' "$uploads/names" >>"$uploads/folders"
}

# The uploaded folders, and the uploaded files that are still as they came.
as_uploaded() {
  [ -e "$uploads/folders" ] || return 0
  cut -d ' ' -f 3- "$uploads/files" | stamps | LC_ALL=C grep -aFxf "$uploads/files" | cut -d ' ' -f 3-
  cat "$uploads/folders"
}

upload() {
  local said locked
  greet
  mkdir -p "$work" "$uploads" || reply error
  said=$(LC_ALL=C tar -xzf - -v --index-file "$uploads/names" --quoting-style=literal \
    --no-same-owner -C "$work" 2>&1 && LC_ALL=C note_upload 2>&1) && reply ok
  # tar's own words for a folder that is not ours range from "File exists" to "No such file".
  locked=$(find "$work" -type d \( ! -writable -o ! -executable -o ! -user "$UID" \) \
    -printf '%p (owner %u, mode %m)' -quit 2>/dev/null)
  grep -v 'Exiting with failure status' <<<"$said" | tail -n 2 >&2
  [[ -z $locked || $said == *"No space"* ]] || echo "this user may not change $locked" >&2
  reply error
}

# The files and folders at and under each path, but for those that the expression `unwanted` matches.
# find leaves out a loop of links, which tar would go round.
walk() {
  local path above=/ failed=0
  for path; do
    if [[ $path =~ ^($unwanted)$ || $path == "$above"/* ]]; then
      continue
    elif [ -f "$path" ]; then
      printf '%s\0' "$path"
      continue
    fi
    above=$path
    if LC_ALL=C find -L "$path" -regextype posix-extended -regex "$unwanted" -prune \
      -o \( -type f -o -type d \) -print0 2>&1 >&3 |
      grep -vE 'loop detected|Too many levels of symbolic links' >&2; then
      failed=1
    fi
  done 3>&1
  return "$failed"
}

download() {
  local pattern found=() unwanted=${1:-nothing} IFS=
  mkdir -p "$work" && cd "$work" || refuse
  shopt -s globstar nullglob dotglob
  for pattern in "${@:2}"; do
    if [ "$pattern" = . ]; then
      found+=(.)
    elif [ -e "$pattern" ]; then
      found+=("./$pattern")
    else
      for path in ./$pattern; do
        if [ -e "$path" ]; then found+=("${path%/}"); fi
      done
    fi
  done
  greet
  walk "${found[@]}" | LC_ALL=C sort -zu |
    LC_ALL=C comm -z -23 - <(as_uploaded | tr '\n' '\0' | LC_ALL=C sort -zu) |
    tar --create --file - --dereference --hard-dereference --no-recursion --null --files-from -
  # From tar, 1 means that a file changed while it was read.
  ((PIPESTATUS[0] == 0 && PIPESTATUS[1] == 0 && PIPESTATUS[2] == 0 && PIPESTATUS[3] <= 1)) || reply error
  reply ok
}

case $verb in
probe) greet && reply ok ;;
gpu) gpu "${@:4}" ;;
docker) greet && find_docker && reply ok "$docker" || reply error ;;
upload) upload ;;
stop) greet && { [ ! -e "$job/session" ] || end_tree; } && reply ok ;;
start) start "${@:4}" ;;
supervise) supervise "${@:4}" ;;
follow) follow "$4" ;;
pip) greet && { [ ! -f "$job/pip" ] || tail -c "$4" "$job/pip"; } && reply ok || reply error ;;
files) send_step_files "$4" ;;
download) download "${@:4}" ;;
esac
