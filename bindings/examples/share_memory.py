"""Shares GPU memory with another process. An IPC handle pickles, so it travels as an argument."""

import multiprocessing

from cubind import driver
from helpers import check, read_int, report, start_gpu, value


def double_it(handle: driver.CUipcMemHandle) -> None:
    start_gpu()
    flags = driver.CUipcMem_flags.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS
    number = value(driver.cuIpcOpenMemHandle(handle, flags))
    check(driver.cuMemsetD32(number, 2 * read_int(number), 1))
    check(driver.cuCtxSynchronize())
    check(driver.cuIpcCloseMemHandle(number))


def main() -> None:
    if start_gpu() is None:
        return
    number = value(driver.cuMemAlloc(4))
    check(driver.cuMemsetD32(number, 21, 1))
    check(driver.cuCtxSynchronize())

    # CUDA does not survive a fork.
    spawn = multiprocessing.get_context("spawn")
    child = spawn.Process(target=double_it, args=(value(driver.cuIpcGetMemHandle(number)),))
    child.start()
    child.join()
    report("21, doubled by another process", child.exitcode == 0 and read_int(number) == 42)
    check(driver.cuMemFree(number))


if __name__ == "__main__":
    main()
