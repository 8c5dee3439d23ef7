"""Write the Grafana provisioning files to the directory given as the only argument."""

import sys
from pathlib import Path

from hazecut_view.grafana.provisioning import build_provisioning_files

if len(sys.argv) != 2:
    sys.exit("usage: python -m hazecut_view.grafana DIR")
for name, text in build_provisioning_files().items():
    path = Path(sys.argv[1], name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
