#pragma once

#include "frontend/tensorflow/proto.h"

namespace sureshot::tensorflow {

/// Turns the loops that TensorFlow has lowered to a frame of nodes back into While nodes and their functions.
///
/// In a frame, each variable goes from Enter through Merge to Switch, which LoopCond steers: to Exit, or
/// through the body and NextIteration back to Merge. Of these only the Exits stay, and read the While.
///
/// A frame of another form stays, and is refused if an output needs it.
GraphDef raise_loops(GraphDef graph);

}  // namespace sureshot::tensorflow
