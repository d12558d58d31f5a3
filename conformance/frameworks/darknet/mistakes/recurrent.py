"""Mistakes in the recurrent layers' state, gates and order of steps."""

from typing import Any

import numpy as np

from conformance.bounds import Bounded, Profile, concatenate
from conformance.dialects import DialectName
from conformance.frameworks.darknet.arithmetic.activations import activate
from conformance.frameworks.darknet.arithmetic.bias_norm_activation import summand
from conformance.frameworks.darknet.arithmetic.sublayers import as_reported, by_step, finished, zero_state
from conformance.frameworks.darknet.ops.connected import connected_sums
from conformance.judge.causes.catalogue import Result, Right, mistake
from conformance.primitives.sigmoids import sigmoid
from conformance.spec import Call

_ALL = ("rnn", "crnn", "gru", "lstm")


@mistake(*_ALL)
def rnn_state_lost(right: Right, time_steps: int) -> Result:
    """Starts every step from a state of zeros.

    Carry the state from each step to the next.
    """
    return right(time_steps=1) if time_steps > 1 else None


@mistake(*_ALL)
def rnn_batch_major(right: Right, x: Bounded, time_steps: int) -> Result:
    """Reads the rows as [batch, steps].

    Read them as [steps, batch]: all items of one step lie together.
    """
    if time_steps in (1, x.shape[0]):
        return None
    order = np.arange(x.shape[0]).reshape(-1, time_steps).T.ravel()
    return right(x=x[order])[np.argsort(order)]


@mistake(*_ALL)
def rnn_state_biases_lost(right: Right, call: Call, profile: Profile) -> Result:
    """Gives the sublayers that read the state no biases, as Keras's LSTM has none there.

    Every sublayer has its own biases.
    """
    of_state = {
        name: value.lift(np.zeros(value.shape))
        for name, value in call.arguments(profile).items()
        if name.startswith(("w", "self")) and name.endswith("_biases")
    }
    return right(**of_state)


@mistake("rnn", "crnn")
def rnn_shortcut_ignored(right: Right, shortcut: bool) -> Result:
    """Ignores `shortcut`.

    Under it, add the old state to the new one.
    """
    return right(shortcut=False) if shortcut else None


@mistake("lstm")
def lstm_gates_torch(right: Right, call: Call, profile: Profile) -> Result:
    """Swaps the output gate with the candidate, as torch's order i, f, g, o does to i, f, o, g.

    Match the gates by name when stacking their weights.
    """
    return right(**_swapped(call, profile, "o", "g"))


@mistake("lstm")
def lstm_gates_onnx(right: Right, call: Call, profile: Profile) -> Result:
    """Swaps the forget and output gates, as ONNX's order i, o, f, c does to i, f, o, g.

    Match the gates by name when stacking their weights.
    """
    return right(**_swapped(call, profile, "f", "o"))


@mistake("lstm")
def lstm_forget_bias(right: Right, uf_biases: Bounded) -> Result:
    """Adds 1 to the forget gate, as TensorFlow's LSTM cell does.

    Use the stored biases alone.
    """
    return right(uf_biases=uf_biases + 1)


@mistake("gru")
def gru_gates_swapped(right: Right, call: Call, profile: Profile) -> Result:
    """Swaps the update and reset gates, as torch's order r, z, n does to z, r, h.

    Match the gates by name when stacking their weights.
    """
    return right(**_swapped(call, profile, "z", "r"))


@mistake("gru")
def gru_update_inverted(right: Right, call: Call, profile: Profile) -> Result:
    """Weighs the candidate by z and the old state by 1 - z.

    Keep z of the old state.
    """
    tensors = call.arguments(profile)
    gain = "weights" if tensors["uz_scales"] is None else "scales"
    names = [f"{side}z_{part}" for side in "uw" for part in (gain, "biases")]
    return right(**{name: -tensors[name] for name in names})


@mistake("gru")
def gru_always_tanh(right: Right, tanh: bool) -> Result:
    """Squashes the candidate with tanh, as the frameworks do.

    Use the logistic function unless `tanh` is set.
    """
    return None if tanh else right(tanh=True)


@mistake("gru")
def gru_reset_after(
    call: Call, profile: Profile, x: Bounded, time_steps: int, tanh: bool, dialect: DialectName
) -> Result:
    """Applies the reset gate after the state's sublayer, as torch and cuDNN do.

    Multiply the state by it first: wh(r * h).
    """
    tensors = call.arguments(profile)

    def linear(name: str, source: Bounded) -> Bounded:
        return finished(name, connected_sums(source, tensors[f"{name}_weights"]), tensors, "linear", dialect)

    steps = list(zip(*(by_step(linear(f"u{gate}", x), time_steps) for gate in "zrh"), strict=True))
    states = [zero_state(steps[0][0])]
    for z, r, h in steps:
        state = states[-1]
        keep, reset = sigmoid(z + linear("wz", state)), sigmoid(r + linear("wr", state))
        candidate = summand(activate(h + reset * linear("wh", state), "tanh" if tanh else "logistic"))
        states.append((keep * state + (1 - keep) * candidate).settled())
    return as_reported(concatenate(states[1:], 0), "gru", dialect)


def _swapped(call: Call, profile: Profile, gate: str, other: str) -> dict[str, Any]:
    partners = {f"{side}{a}_": f"{side}{b}_" for side in "uw" for a, b in ((gate, other), (other, gate))}
    tensors = call.arguments(profile)
    return {partners[name[:3]] + name[3:]: value for name, value in tensors.items() if name[:3] in partners}
