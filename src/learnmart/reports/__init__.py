"""What every report and web page shares: templates, styles, plots, and rows as a person reads them."""
