"""One training step of GPT-2, for `blaslt run --profile`."""

from torch_timer import gpt2

print(f"loss {gpt2()().item():.3f}")
