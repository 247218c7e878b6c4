"""Outputs that point into their source, or name its resources, stay good when that is gone."""

import numpy as np
import pytest

from cubind import driver as status
from cubind.safe import driver as cu
from graphs_in_use import work
from graphs_in_use.work import graph_of
from node_kinds import KINDS, Watched, memory, watched
from recipes import backed_by_memory, make, new_kernel


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("generic", [False, True], ids=["typed", "generic"])
@pytest.mark.parametrize("ending", ["graph dropped", "node changed"])
def test_a_nodes_parameters_can_make_another_node(model, kind, generic, ending):
    if generic and not hasattr(cu, "cuGraphNodeGetParams"):
        pytest.skip("a newer function")
    used = watched(model, kind)
    graph, node = graph_of(made := used.work)
    original, spelling = model[node].content.work, made.spelling
    part = "Event" if "Event" in spelling else "Params"
    read = getattr(
        cu, f"cuGraph{'' if generic else spelling}NodeGet{'Params' if generic else part}"
    )
    params, second = read(node), cu.cuGraphCreate(0)
    if ending == "node changed":
        KINDS[kind]()[0].set(node)
    else:
        del graph, node
    made.members = made.enqueue = made.given = None
    model.finish()
    assert used.is_kept()
    made.given = params
    copy = model[work.add_node(second, [], params) if generic else made.add(second)].content.work
    assert (copy.arguments, set(copy.uses) >= set(original.uses) - {model.context}) == (
        original.arguments,
        True,
    )
    del params, made
    with cu.cuGraphInstantiate(second, 0) as executable, second:
        cu.cuGraphLaunch(executable, 0)
        assert used.is_kept()
    assert used.is_gone()


def test_the_status_module_copies_the_arguments_of_a_node_that_has_an_owner(model):
    function = new_kernel(4, 8)
    graph, node = graph_of(work.kernel(function, np.int32(7), np.float64(1.5)))
    _, params = status.cuGraphKernelNodeGetParams(node)
    del graph, node
    status.cuGraphAddKernelNode(cu.cuGraphCreate(0), None, 0, params)
    assert model.kernels.in_nodes.count([np.int32(7).tobytes(), np.float64(1.5).tobytes()]) == 2


def test_the_body_and_the_child_that_a_struct_names_keep_their_graph(model):
    body = work.add_conditional(cu.cuGraphCreate(0))[1]
    child = cu.cuGraphChildGraphNodeGetGraph(graph_of(work.child(cu.cuGraphCreate(0)))[1])
    assert model[body].alive and model[child].alive


@pytest.mark.parametrize("kind", ["Tex", "Surf"])
def test_a_resource_description_keeps_its_memory(model, standin, kind):
    used = Watched(model, None, given := memory())
    extra = (cu.CUDA_TEXTURE_DESC(), None) if kind == "Tex" else ()
    made = getattr(cu, f"cu{kind}ObjectCreate")(backed_by_memory(given), *extra)
    reply = {"resType": 2, "res": {"linear": {"devPtr": int(given)}}}
    standin.give(f"cu{kind}ObjectGetResourceDesc", pResDesc=reply)
    description = getattr(cu, f"cu{kind}ObjectGetResourceDesc")(made)
    del given, made
    assert used.is_kept()
    del description
    assert used.is_gone()


def test_a_tensor_map_and_a_graph_that_is_given_it_keep_its_memory(model):
    old, new = Watched(model, first := memory(), first), Watched(model, second := memory(), second)
    del first, second
    tensor = cu.cuTensorMapEncodeTiled(0, old.work, [8], [], [8], [1], 0, 0, 0, 0)
    assert old.is_kept()
    cu.cuTensorMapReplaceAddress(tensor, new.work)
    assert old.is_gone()
    graph, _ = graph_of(work.kernel(new_kernel(128), tensor))
    del tensor, _
    assert new.is_kept()
    del graph
    assert new.is_gone()


def test_a_linkers_output_keeps_the_linker(model):
    used = Watched(model, linker := make("cuLinkCreate"), linker)
    del linker
    output = cu.cuLinkComplete(used.work)
    assert used.is_kept()
    del output
    assert used.is_gone()
