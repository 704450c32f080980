# A USB webcam beside a Topdon TC001 or InfiRay P2 Pro, on a fixed scale. Not yet tried on hardware.
#   rgbtfuse live 0 tc001 --config configs/live-tc001.yaml --rig rig.yaml
visible_size: 640x480
fps: 30
thermal_profile: tc001
thermal_units: celsius
gain_window: [10, 40] # degrees that become black and white
