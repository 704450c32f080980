# Two network cameras on a link that stalls now and then.
#   rgbtfuse live rtsp://HOST/visible rtsp://HOST/thermal --config configs/live-rtsp.yaml --rig rig.yaml
timeout: 10
tolerance: 0.25
offset: 0 # -0.1 if the thermal picture trails the visible one by 0.1 s
