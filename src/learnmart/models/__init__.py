"""Convert, check and run models; the .lw file."""
