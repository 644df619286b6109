# Runs a program beside an instance's command, as that would see it: for a terminal, or for `trainshed exec`.
#   sh join.sh PROGRAM [ARGUMENT...]
state=${TRAINSHED_STATE:-/run/trainshed}
[ ! -f "$state/env.sh" ] || . "$state/env.sh" # What the wrapper added, such as rank 0's address.
export TERM=xterm-256color LANG="${LANG:-C.UTF-8}"

# The run user has no account in the image, and only root could add one. The wrapper has put a name in $USER.
if ! id -un >/dev/null 2>&1; then
  export USER="${USER:-user}"
  export PROMPT_COMMAND='PS1=${PS1//\\u/\$USER}'"${PROMPT_COMMAND:+;$PROMPT_COMMAND}"
  {
    [ -x "$state/named/whoami" ] ||
      { mkdir -p "$state/named" && printf '#!/bin/sh\necho "$USER"\n' >"$state/named/whoami" && chmod +x "$state/named/whoami"; }
    touch "$state/home/.hushlogin" # Or Ubuntu's bashrc complains of groups without names.
  } 2>/dev/null
  PATH=$state/named:$PATH
fi
exec "$@"
