# Programs that log, handle and pass on their errors in their own ways.
timestamped_progress_after_a_caught_error:
  expect: [0, exit_message, shard list is empty]
  train: |
    import logging, sys, time
    logging.basicConfig(level="INFO", format="%(asctime)s %(levelname)s %(message)s")
    def load():
        open("/data/cache")
    try:
        load()
    except OSError:
        logging.exception("No cache")
    for number in range(5):
        logging.info("Read shard %d", number)
        time.sleep(0.3)
    sys.exit("shard list is empty")
info_lines_after_a_caught_error_then_silence:
  expect: [0, unknown, ""]
  train: |
    import logging, sys, time
    logging.basicConfig(level="INFO", format="%(asctime)s %(levelname)s %(message)s")
    def load():
        open("/data/cache")
    try:
        load()
    except OSError:
        logging.exception("No cache")
    for number in range(8):
        logging.info("Read shard %d", number)
        time.sleep(0.5)
    sys.exit(1)
logged_error_and_exit:
  expect: [0, exit_message, tokenizer does not match]
  train: |
    import logging, sys
    logging.basicConfig(level="INFO", format="%(asctime)s %(levelname)s %(message)s")
    logging.error("The tokenizer does not match the model")
    logging.info("Bye")
    sys.exit(5)
loguru:
  expect: [0, exception, ZeroDivisionError]
  train: |
    import sys
    from loguru import logger
    @logger.catch(onerror=lambda error: sys.exit(1))
    def main():
        1 / 0
    main()
bare_assertion:
  expect: [0, exception, AssertionError]
  train: assert 1 == 2
custom_exception_in_lower_case:
  expect: [0, exception, "bad_config: no lr"]
  train: |
    class bad_config(Exception): pass
    raise bad_config("no lr")
exception_that_mentions_a_warning:
  expect: [0, exception, UserWarning]
  run: python -W error train.py
  train: import warnings; warnings.warn("lr is high")
exception_that_mentions_a_step:
  expect: [0, exception, "diverged at step 40"]
  train: |
    import loops
    loops.plain(steps=3)
    raise RuntimeError("diverged at step 40")
exit_message_that_mentions_a_step:
  expect: [0, exit_message, "no checkpoint for step 40"]
  train: import sys; sys.exit("no checkpoint for step 40")
exit_message_like_an_epilogue:
  expect: [0, exit_message, "data check failed"]
  train: import sys, loops; loops.plain(steps=3); sys.exit("data check failed")
exit_message_of_two_lines:
  expect: [0, exit_message, "lr"]
  train: |
    import sys
    sys.exit("Invalid settings for lr:\n  lr must be positive")
caught_memory_error_then_exit_message:
  expect: [0, exit_message, config error]
  train: |
    import sys, time, traceback
    def probe():
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
    try:
        probe()
    except RuntimeError:
        traceback.print_exc()
    print("Falling back to batch size 8")
    time.sleep(1)
    sys.exit("config error")
caught_error_then_exit_message_at_once:
  expect: [0, exit_message, config error]
  train: |
    import sys, traceback
    try:
        raise ImportError("flash_attn is not installed")
    except ImportError:
        traceback.print_exc()
    print("using the slow path")
    sys.exit("config error")
quoted_hardware_error:
  expect: [0, exception, KeyError]
  train: |
    print("Last run: RuntimeError: CUDA error: uncorrectable ECC error encountered")
    {}["resume"]
hardware_words_in_a_key:
  expect: [0, exception, KeyError]
  train: |
    {}["uncorrectable ECC error encountered"]
recursion:
  expect: [0, exception, RecursionError]
  train: |
    def f(): f()
    f()
memory_error:
  expect: [0, exception, MemoryError]
  train: bytearray(2**50)
pool_worker:
  expect: [0, exception, ZeroDivisionError]
  train: |
    import multiprocessing
    def work(number): return 1 / number
    multiprocessing.Pool(1).map(work, [0])
error_in_finally:
  expect: [0, missing_file, /no/lock]
  train: |
    import os
    try:
        1 / 0
    finally:
        os.remove("/no/lock")
timed_out_by_coreutils:
  expect: [0, unknown, ""]
  run: timeout 1 python train.py
  train: import loops; loops.plain(steps=400)
upload_after_the_failure:
  expect: [0, exception, "ValueError: bad batch"]
  run: python train.py; code=$?; echo "Copying logs to the bucket"; sleep 1; echo "Exit code $code"; exit $code
  train: |
    def main(): raise ValueError("bad batch")
    main()
retry_loop:
  expect: [0, exception, KeyError]
  run: for try in 1 2; do TRY=$try python train.py && exit; done; exit 1
  train: |
    import os
    def main(): open("/no/data") if os.environ["TRY"] == "1" else {}["lr"]
    main()
both_ranks_have_own_errors:
  expect: [1, exception, "ValueError: first"]
  instances: 2
  train: |
    import atexit, time, loops
    if loops.NODE:
        atexit.register(time.sleep, 0.4)
        raise ValueError("first")
    time.sleep(0.2)
    raise KeyError("second")
silent_rank_beside_a_noisy_survivor:
  expect: [1, unknown, ""]
  instances: 2
  train: |
    import os, time, loops
    if loops.NODE == 0:
        print("RuntimeError: CUDA error: uncorrectable ECC error encountered")
        print("terminate called after throwing an instance of 'std::runtime_error'")
        time.sleep(60)
    time.sleep(1)
    os._exit(9)
survivor_relays_a_childs_crash:
  expect: [1, exception, ValueError]
  instances: 2
  train: |
    import subprocess, time, loops
    if loops.NODE == 0:
        subprocess.run(["bash", "-c", "python -c 'import os; os.abort()'; true"])
        time.sleep(60)
    time.sleep(2)
    raise ValueError("bad batch")
survivor_whose_worker_died:
  expect: [1, exception, ValueError]
  instances: 2
  train: |
    import time, loops
    if loops.NODE == 0:
        print("terminate called after throwing an instance of 'std::runtime_error'\n  what():  the profiler died")
        time.sleep(60)
    time.sleep(2)
    raise ValueError("bad batch")
