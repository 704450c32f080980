# A USB webcam beside a FLIR Boson. Not yet tried on hardware.
#   rgbtfuse live 0 boson --config configs/live-boson.yaml --rig rig.yaml
visible_size: 640x480
fps: 30
thermal_profile: boson
thermal_size: 640x512 # 320x256 for a Boson 320
