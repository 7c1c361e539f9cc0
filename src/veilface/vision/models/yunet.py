"""YuNet, freed from its fixed size of 640x640."""

import onnx

from veilface.vision.models.graphs import Builder, byte_picture, fold_weights


def tuned_yunet(data: bytes) -> bytes:
    """A graph from (1, height, width, 3) RGB bytes to each cell's score, box and landmarks."""
    model = onnx.load_from_string(data)
    weights, nodes = fold_weights(model)
    first = nodes[0].input[1]
    weights[first] = weights[first][:, ::-1]  # It was trained on BGR.

    graph = Builder()
    planes = graph.add("Transpose", "picture", perm=[0, 3, 1, 2])
    graph.adopt(nodes, weights, {"input": graph.add("Cast", planes, to=onnx.TensorProto.FLOAT)})
    classes, objectness, boxes, landmarks = (
        graph.add("Concat", *(f"{head}_{stride}" for stride in (8, 16, 32)), axis=1)
        for head in ("cls", "obj", "bbox", "kps")
    )
    scores = graph.add("Sqrt", graph.add("Mul", classes, objectness))
    return graph.finish(byte_picture(1, "height", "width", 3), scores, boxes, landmarks)
