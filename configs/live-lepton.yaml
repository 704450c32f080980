# A USB webcam beside a FLIR Lepton on a PureThermal board. Not yet tried on hardware.
#   rgbtfuse live 0 lepton --config configs/live-lepton.yaml --rig rig.yaml
visible_size: 640x480
fps: 30
thermal_profile: lepton
# Frames come up to 0.24 s apart in normal running, and the shutter can stop them for 3 s.
tolerance: 0.3
timeout: 6
