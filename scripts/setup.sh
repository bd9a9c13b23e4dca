# shellcheck shell=bash
# The set-up that the other scripts source. It prints only to stderr and leaves the working directory alone.
#   use_venv [EXTRA…]              installs Wakeline and these extras into $VENV
#   use_programs PROGRAM:PACKAGE…  installs Debian's packages for missing programs, or names them in $LEFT_OUT
#   use_mail_servers               the same for Dovecot and Postfix, which are kept off the network
#   use_npm NAME@VERSION…          installs npm packages into $NODE_MODULES, or fails
#   use_synapse                    installs the Matrix homeserver into $VENV/synapse, or fails
#   use_whisper NAME               downloads openai/NAME and converts it into $VENV/models/NAME, or fails
#   use_release COMMIT             installs that release from the git history into $VENV/releases/COMMIT, or fails

ROOT=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
VENV=$ROOT/.venv
NODE_MODULES=$VENV/npm/node_modules
LEFT_OUT=
PATH=$PATH:/usr/sbin
# Container images often set this, and every start would then compile all the libraries anew.
unset PYTHONDONTWRITEBYTECODE

note() { printf '%s\n' "$*" >&2; }

fail() {
  note "$*"
  exit 1
}

has_program() {
  command -v "$1" >/dev/null || compgen -G "/usr/lib/postgresql/*/bin/$1" >/dev/null
}

apt_install() {
  [[ $EUID == 0 ]] && has_program apt-get || return 1
  note "Installing Debian's $*"
  apt-get update -qq >&2 || note "apt-get update failed; trying the package lists that are here"
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends --no-remove "$@" </dev/null >/dev/null
}

use_programs() {
  local pair missing=()
  for pair in "$@"; do
    has_program "${pair%%:*}" || missing+=("${pair#*:}")
  done
  if ((${#missing[@]})) && ! apt_install "${missing[@]}"; then
    LEFT_OUT+=" ${missing[*]}"
    note "Left out: ${missing[*]}. Install them, or run this as root on Debian."
  fi
}

# The tests start their own, on loopback. Debian would also start the packaged services, on every address.
use_mail_servers() {
  if [[ $EUID != 0 ]]; then
    LEFT_OUT+=" dovecot postfix"
    return
  fi
  if has_program debconf-set-selections; then
    has_program postfix || debconf-set-selections <<<'postfix postfix/main_mailer_type select No configuration'
    has_program dovecot || { mkdir -p /etc/dovecot && echo 'listen = 127.0.0.1' >>/etc/dovecot/local.conf; }
  fi
  use_programs dovecot:dovecot-imapd postfix:postfix
}

# An agent may have written to the working directory, so -I and -P keep it off Python's path.
find_python() {
  local name
  for name in ${PYTHON:-python3 python python3.{20..11}}; do
    if "$name" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      printf '%s' "$name"
      return
    fi
  done
  fail "Wakeline needs Python 3.11 or later. If it is not on PATH, name it in PYTHON."
}

make_venv() {
  local python
  python=$(find_python) || exit
  # Debian ships this part of Python as a package of its own.
  "$python" -I -c 'import ensurepip' 2>/dev/null || apt_install python3-venv ||
    fail "This Python cannot make a virtual environment. On Debian or Ubuntu, install python3-venv."
  "$python" -P -m venv --clear "$VENV" >&2
  printf '%s' "$ROOT" >"$VENV/made-in"
}

use_venv() {
  local extra state stamps missing=
  # A virtual environment breaks when it is moved, or when its Python is removed.
  [[ -x $VENV/bin/python && -f $VENV/made-in && $(<"$VENV/made-in") == "$ROOT" ]] || make_venv
  state=$(cat "$ROOT/pyproject.toml" "$ROOT/constraints.txt" | cksum | tr ' ' -)
  stamps=$VENV/installed/$state
  [[ -d $stamps ]] || rm -rf "$VENV/installed"
  for extra in base "$@"; do
    [[ -f $stamps/$extra ]] || missing=yes
  done
  [[ $missing ]] || return 0
  local IFS=,
  note "Installing Wakeline${*:+[$*]} into $VENV"
  (cd "$ROOT" && "$VENV/bin/python" -P -m pip install --quiet --no-compile --disable-pip-version-check \
    --constraint constraints.txt --editable ".${*:+[$*]}") </dev/null >&2 || fail "pip could not install Wakeline."
  mkdir -p "$stamps"
  for extra in base "$@"; do
    touch "$stamps/$extra"
  done
}

use_npm() {
  local stamp=$NODE_MODULES/.installed
  [[ -f $stamp && $(<"$stamp") == "$*" ]] && return
  has_program npm || return 1
  note "Installing npm's $*"
  npm install --prefix "$VENV/npm" --no-save --ignore-scripts --no-audit --no-fund --loglevel error "$@" >&2 &&
    printf '%s' "$*" >"$stamp"
}

use_synapse() {
  local folder=$VENV/synapse pin
  pin=$(grep '^matrix-synapse==' "$ROOT/constraints.txt")
  [[ -f $folder/installed && $(<"$folder/installed") == "$pin" ]] && return
  note "Installing Synapse, which the tests of Matrix run"
  "$VENV/bin/python" -m venv --clear --without-pip "$folder" &&
    "$VENV/bin/python" -m pip --python "$folder/bin/python" install --quiet --no-compile --disable-pip-version-check \
      --constraint "$ROOT/constraints.txt" matrix-synapse </dev/null >&2 &&
    printf '%s' "$pin" >"$folder/installed"
}

use_whisper() {
  local folder=$VENV/models/$1
  [[ -f $folder/converted ]] && return
  note "Downloading and converting openai/$1, which the tests of voice notes use"
  "$VENV/bin/python" -P "$ROOT/scripts/convert-whisper" "openai/$1" "$folder" >&2 && touch "$folder/converted"
}

use_release() {
  local folder=$VENV/releases/$1
  [[ -f $folder/installed ]] && return
  git -C "$ROOT" cat-file -e "$1^{commit}" 2>/dev/null || return 1
  note "Installing the release $1, which the upgrade tests start from"
  rm -rf "$folder"
  "$VENV/bin/python" -m venv --without-pip "$folder" && mkdir "$folder/source" &&
    git -C "$ROOT" archive "$1" | tar -x -C "$folder/source" &&
    "$VENV/bin/python" -m pip --python "$folder/bin/python" install --quiet --no-compile --disable-pip-version-check \
      --constraint "$folder/source/constraints.txt" "$folder/source[postgres]" >&2 &&
    touch "$folder/installed"
}
