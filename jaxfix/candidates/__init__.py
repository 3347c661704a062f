"""What a plan is made from: its inputs, the releases on offer, and the builds of JAX that they make up."""
