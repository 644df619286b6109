# `expect` is the instance's rank, the cause, and words of the sentence.
exception:
  expect: [0, exception, "KeyError: 'label'"]
  train: |
    import loops
    loops.plain(lambda step, rank: step == 5 and {}["label"])
syntax_error:
  expect: [0, exception, SyntaxError]
  train: "def f(:\n"
missing_module:
  expect: [0, missing_module, peft_x]
  train: import peft_x
missing_module_by_name:
  expect: [0, missing_module, trian]
  run: python -m trian
missing_script:
  expect: [0, missing_file, trian.py]
  run: python trian.py
missing_data:
  expect: [0, missing_file, /data/train.csv]
  train: open("/data/train.csv")
caught_import_then_segfault:
  expect: [0, segfault, segmentation fault]
  train: |
    import ctypes, time, traceback
    try:
        import apex
    except ImportError:
        traceback.print_exc()
    time.sleep(8)
    ctypes.string_at(0)
caught_import_then_segfault_at_once:
  expect: [0, segfault, segmentation fault]
  run: python -X faulthandler train.py; exit $?
  train: |
    import ctypes, traceback
    try:
        import apex
    except ImportError:
        traceback.print_exc()
    ctypes.string_at(0)
caught_import_then_exit_message:
  expect: [0, exit_message, the dataset is empty]
  train: |
    import sys, traceback, loops
    try:
        import apex
    except ImportError:
        traceback.print_exc()
    loops.plain(steps=3)
    sys.exit("the dataset is empty")
caught_import_then_silent_exit:
  expect: [0, unknown, ""]
  train: |
    import sys, traceback
    try:
        import apex
    except ImportError:
        traceback.print_exc()
    sys.exit(3)
reduce_error_then_key_error:
  expect: [0, exception, KeyError]
  train: |
    print("all_reduce error vs reference: 1e-07 (ok)")
    {}["lr"]
ignored_at_exit:
  expect: [0, exception, "ValueError: bad batch"]
  train: |
    import atexit, os
    atexit.register(lambda: os.remove("/no/such/lock"))
    raise ValueError("bad batch")
ignored_in_del:
  expect: [0, exception, "ValueError: bad batch"]
  train: |
    class Writer:
        def __del__(self):
            self.file.close()
    writer = Writer()
    raise ValueError("bad batch")
one_nan_then_exit_message:
  expect: [0, exit_message, config error]
  train: |
    import sys, loops
    loops.plain(lambda step, rank: print("step=2 loss=nan") if step == 2 else step == 40 and sys.exit("config error"))
nan_guard:
  expect: [0, nan_loss, NaN]
  train: |
    import sys, loops
    loops.plain(steps=5)
    print("Loss is nan, stopping training")
    sys.exit(1)
unrecognized_arguments:
  expect: [0, arguments, "unrecognized arguments: --lrr"]
  run: python train.py --lrr 1
  train: import argparse; argparse.ArgumentParser().parse_args()
typer_option:
  expect: [0, arguments, No such option]
  run: python train.py --lrr 1
  train: |
    import typer
    def main(lr: float = 1): pass
    typer.run(main)
called_process:
  expect: [0, exception, CalledProcessError]
  train: import subprocess; subprocess.run(["tar", "xf", "data.tar"], check=True)
logged_and_exited:
  expect: [0, exception, ZeroDivisionError]
  train: |
    import logging, sys
    def main():
        try:
            1 / 0
        except Exception:
            logging.exception("Training failed")
            sys.exit(2)
    main()
chained:
  expect: [0, exception, "TypeError: no default"]
  train: |
    try:
        import apex
    except ImportError:
        raise TypeError("no default")
long_message:
  expect: [0, exception, "ValueError: The config is not valid"]
  train: |
    def check():
        raise ValueError("The config is not valid:\n\n" + "".join(f"Option {n} is missing.\n" for n in range(30)))
    check()
exception_group:
  expect: [0, exception, ExceptionGroup]
  train: raise ExceptionGroup("two loaders failed", [KeyError(1), ValueError(2)])
hydra:
  expect: [0, exception, ConfigAttributeError]
  train: |
    import hydra
    @hydra.main(version_base=None)
    def main(config):
        print(config.lr)
    main()
rich_traceback:
  expect: [0, exception, "ValueError: bad batch"]
  train: |
    from rich.traceback import install
    install()
    raise ValueError("bad batch")
thread_error_then_silent_exit:
  expect: [0, unknown, ""]
  train: |
    import sys, threading
    thread = threading.Thread(target=lambda: open("/no/metrics"))
    thread.start(), thread.join()
    sys.exit(4)
slow_teardown:
  expect: [0, exception, "ValueError: bad batch"]
  train: |
    import atexit, time
    atexit.register(lambda: (time.sleep(9), print("Uploaded 3 files")))
    def main():
        raise ValueError("bad batch")
    main()
download_reset:
  expect: [0, exception, ConnectionResetError]
  train: raise ConnectionResetError(104, "Connection reset by peer")
full_disk:
  expect: [0, full_disk, disk]
  train: open("/dev/full", "wb", buffering=0).write(b"weights")
killed:
  expect: [0, killed, SIGKILL]
  train: |
    import os, loops
    print("CUDA out of memory, trying a smaller batch")
    loops.plain(lambda step, rank: step == 3 and os.kill(os.getpid(), 9))
abort:
  expect: [0, crash, SIGABRT]
  train: import os, loops; loops.plain(steps=2); os.abort()
two_instances_caught_import_and_value_error:
  expect: [1, exception, "ValueError: bad batch"]
  instances: 2
  train: |
    import time, traceback, loops
    if loops.NODE == 0:
        try:
            import apex
        except ImportError:
            traceback.print_exc()
        time.sleep(60)
    time.sleep(2)
    raise ValueError("bad batch")
