"""Captures work on two streams as one graph with parallel branches, and replays it."""

from cubind import driver
from helpers import check, compile_source, read_int, report, start_gpu, target_of, value

SOURCE = 'extern "C" __global__ void add_to(int *total, const int *x) { *total += *x; }'


def record(
    kernel: driver.CUfunction, numbers: list[driver.CUdeviceptr], main: driver.CUstream
) -> driver.CUgraph:
    total, left, right = numbers
    side = value(driver.cuStreamCreate(0))
    event = value(driver.cuEventCreate(driver.CUevent_flags.CU_EVENT_DISABLE_TIMING))

    def follow(waiter: driver.CUstream, leader: driver.CUstream) -> None:
        check(driver.cuEventRecord(event, leader))
        check(driver.cuStreamWaitEvent(waiter, event, 0))

    mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
    check(driver.cuStreamBeginCapture(main, mode))
    follow(side, main)  # the fork
    check(driver.cuMemsetD32Async(left, 3, 1, main))
    check(driver.cuMemsetD32Async(right, 4, 1, side))
    follow(main, side)  # the join
    for number in (left, right):
        arguments = (total, number), (None, None)
        check(driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, main, arguments, 0))
    graph = value(driver.cuStreamEndCapture(main))

    check(driver.cuEventDestroy(event))
    check(driver.cuStreamDestroy(side))
    return graph


def main() -> None:
    device = start_gpu()
    if device is None:
        return
    module = value(driver.cuModuleLoadData(compile_source(SOURCE, [target_of(device)])))
    stream = value(driver.cuStreamCreate(0))
    numbers = [value(driver.cuMemAlloc(4)) for _ in range(3)]
    graph = record(value(driver.cuModuleGetFunction(module, "add_to")), numbers, stream)
    executable = value(driver.cuGraphInstantiate(graph, 0))

    check(driver.cuMemsetD32Async(numbers[0], 0, 1, stream))
    for _ in range(6):
        check(driver.cuGraphLaunch(executable, stream))
    check(driver.cuStreamSynchronize(stream))
    _, _, branches = driver.cuGraphGetRootNodes(graph)
    report("two branches, replayed six times", (branches, read_int(numbers[0])) == (2, 42))

    check(driver.cuGraphExecDestroy(executable))
    check(driver.cuGraphDestroy(graph))
    for number in numbers:
        check(driver.cuMemFree(number))
    check(driver.cuStreamDestroy(stream))
    check(driver.cuModuleUnload(module))


if __name__ == "__main__":
    main()
