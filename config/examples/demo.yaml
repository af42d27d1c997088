# The plant of `fieldhand demo`, which sets both variables.
agent: {id: demo, name: Demo plant}
http: {port: "${DEMO_HTTP_PORT:-8080}"}

templates:
  power_meter:
    points:
      - {id: voltage, name: Line voltage, address: "holding:0", datatype: float32, unit: V, deadband: 0.2}
      - {id: current, address: "holding:2", datatype: float32, unit: A}
      - {id: power, address: "holding:4", datatype: int32, byte_order: CDAB, scale: 0.001, unit: kW}
      - {id: energy, address: "holding:6", datatype: uint64, scale: 0.001, unit: kWh, report_mode: cycle}
      - {id: serial, address: "holding:20", datatype: string, registers: 6, scan_class: slow}

channels:
  - id: plant
    protocol: modbus-tcp
    config: {host: 127.0.0.1, port: "${DEMO_MODBUS_PORT:-1502}"}
    devices:
      - {id: meter, name: Main meter, template: power_meter, config: {slave_id: 1}}
      - {id: meter2, template: power_meter, config: {slave_id: 2}, aliases: [Pump feeder]}
      - id: pump
        name: Cooling pump
        interval: 500ms
        config: {slave_id: 3}
        points:
          - {id: run, address: "coil:0", datatype: bool, readwrite: RW}
          - {id: speed_setpoint, address: "40001", datatype: uint16, scale: 0.1, unit: Hz, readwrite: RW, min: 0, max: 50}
          - {id: speed, address: "30001", datatype: uint16, scale: 0.1, unit: Hz}
          - {id: temperature, address: "30002", datatype: int16, scale: 0.1, unit: °C, sentinels: [0x8000]}
          - {id: state, address: "input:2.0", bits: 2, datatype: uint16, enum: {0: Stopped, 1: Ramping, 2: Running}}
          - {id: overheated, address: "input:2.7", datatype: bool}
