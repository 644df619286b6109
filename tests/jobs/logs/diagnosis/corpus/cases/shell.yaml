missing_command: {expect: [0, missing_command, torchrn], run: torchrn train.py}
missing_command_in_sh: {expect: [0, missing_command, pyhton], run: sh -c 'pyhton train.py'}
not_executable: {expect: [0, permission, start.sh], run: echo true >start.sh; ./start.sh}
windows_line_endings: {expect: [0, line_endings, Windows], run: "printf 'echo a\\r\\n\\r\\n' >start.sh; bash start.sh"}
windows_interpreter: {expect: [0, line_endings, Windows], run: "printf '#!/usr/bin/env bash\\r\\n' >s.sh; chmod +x s.sh; ./s.sh"}
missing_folder: {expect: [0, missing_file, /workspace/llm], run: cd /workspace/llm && python train.py}
unclosed_quote: {expect: [0, exit_message, unexpected EOF], run: echo "hello}
unbound_variable: {expect: [0, exit_message, unbound variable], run: set -u; echo $DATA_ROOT}
survived_error_then_silent_exit: {expect: [0, unknown, ""], run: ls /no/cache; echo step 1; sleep 1; exit 5}
pip_install: {expect: [0, exit_message, No matching distribution], run: python -m pip --isolated install --no-index torhc && python train.py}
epilogue:
  expect: [0, exception, "ValueError: bad batch"]
  run: set -x; trap 'rm -f lock; echo cleaning up' EXIT; python train.py || { echo "training failed"; exit 7; }
  train: raise ValueError("bad batch")
through_tee:
  expect: [0, exception, "ValueError: bad batch"]
  run: set -o pipefail; python train.py 2>&1 | tee log
  train: raise ValueError("bad batch")
first_program_failed_and_was_ignored:
  expect: [0, missing_command, torchrn]
  run: python train.py; torchrn train.py
  train: import json; json.loads("")
