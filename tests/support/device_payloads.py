"""One message from each family of devices, and the reading that it must give."""

import json
import time as clock
from typing import NamedTuple


class Sample(NamedTuple):
    topic: str  # The device's stock topic; "" if it has no MQTT.
    payload: bytes
    expected: dict
    is_timed: bool = False


def encode_json(document):
    return json.dumps(document, separators=(",", ":")).encode()


def build_things_stack_uplink(decoded, time, device_id="gym"):
    uplink = {"f_port": 1, "f_cnt": 7, "frm_payload": "AAEC", "decoded_payload": decoded}
    uplink["rx_metadata"] = [{"gateway_ids": {"gateway_id": "mast"}, "rssi": -88, "snr": 4.2}]
    uplink["settings"] = {"data_rate": {"lora": {"bandwidth": 125000, "spreading_factor": 7}}}
    return {
        "end_device_ids": {"device_id": device_id, "dev_eui": "70B3D57ED0000001"},
        "received_at": clock.strftime("%Y-%m-%dT%H:%M:%S.000000123Z", clock.gmtime(time)),
        "uplink_message": uplink,
    }


def build_purpleair(time, a=30.0, b=32.0):
    document = {"SensorId": "a:b:c:1:2:3", "Geo": "PurpleAir-203", "Id": 9, "lat": 1.5, "lon": 2.5}
    document["DateTime"] = clock.strftime("%Y/%m/%dT%H:%M:%Sz", clock.gmtime(time))
    document |= {"current_temp_f": 77, "current_humidity": 41, "pressure": 990.5}
    document |= dict.fromkeys(("Mem", "memfrag", "uptime", "rssi", "period", "httpsends"), 120)
    for suffix, pm25 in (("_b", b), ("", a)):
        document |= {f"pm2_5_atm{suffix}": pm25, f"pm2.5_aqi{suffix}": 90}
        document |= {f"pm{size}_cf_1{suffix}": 40 for size in ("1_0", "2_5", "10_0")}
        document |= {f"pm{size}_atm{suffix}": 35 for size in ("1_0", "10_0")}
        sizes = ("0_3", "0_5", "1_0", "2_5", "5_0", "10_0")
        document |= {f"p_{size}_um{suffix}": 50.5 for size in sizes}
    return document


def build_samples(time):
    """Return the samples by family. Those that state a time state `time`, in Unix seconds."""
    utc = clock.gmtime(time)
    tasmota = {
        "Time": clock.strftime("%Y-%m-%dT%H:%M:%S+01:00", clock.gmtime(time + 3600)),
        "PMS5003": {"CF1": 9, "CF2.5": 61, "PM1": 8, "PM2.5": 45, "PM10": 52, "PB0.3": 900},
        "BME280-76": {"Temperature": 50.0, "Humidity": 80.5, "Pressure": 750.0},
        "ESP32": {"Temperature": 120.0},
        "PressureUnit": "mmHg",
        "TempUnit": "F",
    }
    airgradient = {"pm01": 4, "pm02": 12.5, "pm10": 14, "pm02Standard": 13, "pm02Count": 3}
    airgradient |= {"pm02Compensated": 6.1, "atmp": 19.5, "atmpCompensated": 18, "rhum": 51}
    airgradient |= {"rhumCompensated": 70, "rco2": 420, "bootCount": 3, "serialno": "0cb8150a0b0c"}
    airrohr = {"SDS_P1": "18.10", "SDS_P2": "9.30", "BME280_temperature": "-2.50"}
    airrohr |= {"BME280_pressure": "100120.00", "P2": "4711", "samples": "99", "signal": "-60"}
    airrohr_values = [{"value_type": key, "value": value} for key, value in airrohr.items()]
    airrohr_line = ",".join(f"{key}={value}" for key, value in airrohr.items())
    airrohr_reading = {"pm10": 18.1, "pm25": 9.3, "temperature": -2.5, "pressure": 1001.2}
    purpleair = {"pm25": 31, "temperature": 25, "humidity": 41, "pressure": 990.5}
    purpleair |= {"pm1": 35, "pm10": 35, "pm1_cf1": 40, "pm25_cf1": 40, "pm10_cf1": 40}
    purpleair |= dict.fromkeys(("n0_3", "n0_5", "n1", "n2_5", "n5", "n10"), 50.5)
    zigbee = {"pm25": 7, "humidity": 44, "linkquality": 90, "last_seen": time * 1000, "update": {}}
    chirpstack = {
        "time": clock.strftime("%Y-%m-%dT%H:%M:%S.000000456+00:00", utc),
        "deviceInfo": {"deviceName": "gym", "devEui": "70b3d57ed0000001", "tags": {}},
        "data": "AAEC",
        "object": {"PM2.5": 22.0, "pm1_0": 11.0},
        "rxInfo": [{"gatewayId": "0102030405060708", "rssi": -88}],
    }
    weather = "tempf=59.0&humidity=66&winddir=081&windspeedmph=10.00&dailyrainin=0.000"
    weather_reading = {"temperature": 15, "humidity": 66, "wind_direction": 81}
    weather_reading |= {"wind_speed": 4.4704, "precipitation": 0, "pressure": 1015.917}
    ecowitt = (
        f"PASSKEY=AB12&stationtype=GW1100&dateutc={clock.strftime('%Y-%m-%d+%H:%M:%S', utc)}"
        f"&tempinf=70&baromrelin=31.0&baromabsin=30.0&{weather}&pm25_ch2=17.0&pm25_avg_24h_ch2=3"
    )
    wunderground = f"ID=mast&PASSWORD=secret&{weather}&baromin=30.0&dewptf=&dateutc=now"
    return {
        "tasmota": Sample(
            "tele/tasmota_0A0B0C/SENSOR",
            encode_json(tasmota),
            {"pm1_cf1": 9, "pm25_cf1": 61, "pm1": 8, "pm25": 45, "pm10": 52, "n0_3": 900}
            | {"temperature": 10, "humidity": 80.5, "pressure": 999.915},
            True,
        ),
        "esphome": Sample("patio/sensor/pm_2_5/state", b"23", {"pm25": 23}),
        "airgradient": Sample(
            "airgradient/readings/0cb8150a0b0c",
            encode_json(airgradient),
            {"pm1": 4, "pm25": 12.5, "pm10": 14, "pm25_cf1": 13, "n2_5": 3}
            | {"temperature": 19.5, "humidity": 51},
        ),
        "airrohr": Sample(
            "", encode_json({"esp8266id": "1", "sensordatavalues": airrohr_values}), airrohr_reading
        ),
        "airrohr-line": Sample("", f"air,node=esp32-1 {airrohr_line}\n".encode(), airrohr_reading),
        "purpleair": Sample("", encode_json(build_purpleair(time)), purpleair, True),
        "zigbee2mqtt": Sample(
            "zigbee2mqtt/hall/air", encode_json(zigbee), {"pm25": 7, "humidity": 44}, True
        ),
        "things-stack": Sample(
            "v3/air@ttn/devices/gym/up",
            encode_json(build_things_stack_uplink({"pm2_5": "16.5", "rh": 60}, time)),
            {"pm25": 16.5, "humidity": 60},
            True,
        ),
        "chirpstack": Sample(
            "application/1f/device/70b3d57ed0000001/event/up",
            encode_json(chirpstack),
            {"pm25": 22, "pm1": 11},
            True,
        ),
        "ecowitt": Sample("", ecowitt.encode(), weather_reading | {"pm25": 17}, True),
        "wunderground": Sample("", wunderground.encode(), weather_reading),
    }


def build_failures(time):
    """Return, by name, a payload from a failing device and the values that it may still give."""
    uplink = build_things_stack_uplink({"pm25": 5}, time)
    undecoded = uplink | {"uplink_message": {"frm_payload": "AAEC"}}
    purpleair_weather = {"temperature": 25, "humidity": 41, "pressure": 990.5}
    channels = {"1": {"pm02": 0}, "2": {"pm02": 40}}
    failures = {
        "sds-never-read": ({"Time": time, "SDS0X1": {"PM2.5": 0.0, "PM10": 0.0}}, {}),
        "sen50": (b'{"Time":"1970-01-01T00:02:00","SEN5X":{"PM2.5":8.5,}}', {"pm25": 8.5}),
        "bare-nan": (b'{"Time":0,"BME280":{"Temperature":nan,"Humidity":5}}', {"humidity": 5}),
        "negative": ({"pm02": -1, "rhum": 50}, {"humidity": 50}),
        "dead-laser": ({"pm02": 20, "channels": channels}, {"pm25": 40}),
        "lasers-disagree": (build_purpleair(time, 5, 60), purpleair_weather),
        "lasers-nan": (
            {
                key: "nan" if key[:2] in ("pm", "p_") else value
                for key, value in build_purpleair(time).items()
            },
            purpleair_weather,
        ),
        "ppd42ns": ({"sensordatavalues": [{"value_type": "P2", "value": "300"}]}, {}),
        "undecoded": (undecoded, {}),
        "simulated": (uplink | {"simulated": True}, {}),
        "codec-log": ({"deviceInfo": {}, "code": "UPLINK_CODEC", "time": "2026-01-05T12:00Z"}, {}),
        "missing-marker": (b"dateutc=now&tempf=-9999&winddir=&humidity=70", {"humidity": 70}),
        "indoor-wh45": (b"dateutc=now&tempf=32&pm25_co2=90", {"temperature": 0}),
        "unnamed-number": (b"17", {}),
    }
    return {
        name: (payload if isinstance(payload, bytes) else encode_json(payload), expected)
        for name, (payload, expected) in failures.items()
    }
