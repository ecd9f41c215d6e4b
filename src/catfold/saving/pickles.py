"""An encoder's parameters as a pickle holds them."""

from typing import Any

from catfold.holdouts.folds import SavedSplitter


def packed(parameters: dict[str, Any]) -> dict[str, Any]:
    """Without our private record of a splitter, or keys that skops cannot hold."""
    state = dict(parameters)
    if type(cv := state.get("cv")) is SavedSplitter:
        state |= {"cv": None, "_saved_cv": (cv.name, cv.parameters)}
    for name in ("parents", "order"):
        if type(state.get(name)) is dict:
            state[f"_{name}_pairs"] = list(state.pop(name).items())
    return state


def unpacked(state: dict[str, Any]) -> dict[str, Any]:
    state = dict(state)
    if parts := state.pop("_saved_cv", None):
        state["cv"] = SavedSplitter(*parts)
    for name in ("parents", "order"):
        if f"_{name}_pairs" in state:
            state[name] = dict(state.pop(f"_{name}_pairs"))
    return state
