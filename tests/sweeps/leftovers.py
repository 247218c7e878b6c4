"""A sweep begins captures and queues work, and ends neither."""

from cubind import driver


def end_queued_work(standin):
    """Otherwise a later test would see the calls that release what that work keeps."""
    standin.give("cuStreamIsCapturing", captureStatus=0)
    standin.give("cuDevicePrimaryCtxGetState", active=1)
    driver.cuDevicePrimaryCtxReset(0)
    for _, context in driver.cuCtxGetCurrent(), driver.cuStreamGetCtx(0):  # they differ here
        driver.cuCtxDestroy(context)
    for _ in range(2):  # the first records events, and the second finds them passed
        driver.cuStreamQuery(0)
    standin.reset()
