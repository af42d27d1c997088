FULL = """\
agent: {id: hall-3, name: Hall 3}
http: {host: 127.0.0.1, port: 9090}
scan: {hosts: 2}
uplinks:
  - id: cloud
    url: mqtt://127.0.0.1:1883
    permission: write
    streams: [data]
channels:
  - id: boilers
    protocol: modbus-tcp
    config: {host: 127.0.0.1, port: 5020, timeout: 500ms}
    devices:
      - id: boiler
        interval: 2s
        config: {slave_id: 3}
        points:
          - {id: flow, name: Flow rate, address: "holding:4", datatype: float32, byte_order: CDAB, unit: m³/h}
          - {id: target, address: "40021", datatype: int16, scale: 0.5, readwrite: RW, min: 20, max: 90}
          - {id: hours, address: "input:0x10", datatype: uint32, report_mode: cycle}
          - {id: mode, address: "holding:9", datatype: uint16, enum: {0: off, 1: on}}
      - {id: pump, template: pump, config: {slave_id: 4}, aliases: [Feed pump]}
templates:
  pump: {interval: 5s, points: [{id: speed, address: "30001", datatype: uint16, unit: rpm}]}
"""


def with_point(point="", device="", channel=""):
    """The arguments are further keys. They stand on lines 10, 7 and 4."""
    return f"""\
channels:
  - id: line
    protocol: modbus-tcp
    {channel}
    config: {{host: 127.0.0.1}}
    devices:
      - {{id: meter, {device}
         points: [
          {{id: p, address: "holding:0", datatype: uint16,
           {point}}}]}}
"""


def first_device(configuration):
    return configuration.channels[0].devices[0]
