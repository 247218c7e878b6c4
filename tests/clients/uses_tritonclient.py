import base64

import numpy as np
import torch
from tritonclient.utils import cuda_shared_memory as shared


def test_arrays_and_tensors_pass_through_a_region():
    values = np.arange(8, dtype=np.float32)
    region = shared.create_shared_memory_region("region", values.nbytes, 0)
    assert len(base64.b64decode(shared.get_raw_handle(region))) == 64
    shared.set_shared_memory_region(region, [values])
    assert shared.get_contents_as_numpy(region, np.float32, [8]).tolist() == values.tolist()

    shared.set_shared_memory_region_from_dlpack(region, [torch.full([8], 3.0, device="cuda")])
    tensor = torch.from_dlpack(shared.as_shared_memory_tensor(region, "FP32", [8]))
    assert tensor.tolist() == [3] * 8
    shared.destroy_shared_memory_region(region)
    assert shared.allocated_shared_memory_regions() == []
