"""Installing, removing and upgrading distributions in the environment that Chimera runs in."""
