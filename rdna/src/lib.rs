//! AMD GPU code: its containers, its instructions, and ways to run it without an AMD GPU.
