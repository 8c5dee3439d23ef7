"""The conventions of each known publisher, where they differ from the defaults in `headers`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from hazecut_core.model.quantities import GASES
from hazecut_core.readers.headers import (
    COUNT_SIZES,
    MASS_SIZES,
    QUANTITY_PATTERNS,
    ROLE_PATTERNS,
    NamePatterns,
    compile_key_pattern,
)
from hazecut_core.readers.options import DateOrder, StampConvention


@dataclass(frozen=True, eq=False)
class Publisher:
    """Several columns of one quantity are averaged, and several sensor columns are joined."""

    name: str
    signature: tuple[str, ...] = ()  # Each pattern matches a cell in or above the header.
    roles: NamePatterns = field(default_factory=dict)
    quantities: NamePatterns = field(default_factory=dict)  # Headers, or parameter cells.
    units: Mapping[str, str] = field(default_factory=dict)  # Where the file states none.
    varying_units: tuple[str, ...] = (
        *GASES,
        "wind_speed",
    )  # An assumed unit is reported.
    timezone: str | None = None
    fixed_timezone: bool = False  # `--timezone` then sets only the local days of reports.
    stamps: StampConvention | None = None  # None where the file has to show it.
    date_order: DateOrder | None = None
    invalid_value: str | None = None  # Found in a value cell that is marked invalid.
    invalid_status: str | None = None  # Matches a status cell, besides the usual words.
    negative_noise: bool = False  # Its monitors report small negative values as valid.
    file_name_patterns: tuple[str, ...] = ()  # With the groups `sensor`, `lat` and `lon`.
    sensor_affix: str | None = None  # Removed from the sensor column's cells.
    channel_suffix: str | None = None  # Found in a sensor name that is one laser channel.
    tag_columns: bool = False  # Without a sensor column, the text columns name the sensor.
    optional_column: str = ""  # A row may end before a last column with this header.

    @cached_property
    def role_patterns(self) -> NamePatterns:
        return {**ROLE_PATTERNS, **self.roles}

    @cached_property
    def quantity_patterns(self) -> NamePatterns:
        return {**QUANTITY_PATTERNS, **self.quantities}


def _add_patterns(**patterns: str) -> NamePatterns:
    return {name: (*QUANTITY_PATTERNS[name], pattern) for name, pattern in patterns.items()}


NANOSECOND_TIMES = "<ns>"  # In a signature: the first row has a Unix time in nanoseconds.

UNKNOWN_PUBLISHER = Publisher("a plain table")

_UNITS_PPB = {**dict.fromkeys(GASES, "ppb"), "co": "ppm"}
_UNITS_MASS = {**dict.fromkeys(GASES, "ug/m3"), "co": "mg/m3"}
_CHANNELS = {"": "", "_a": "a", "_b": "b"}
_CLARITY_PERIOD = "(1hourmean|individual)"

PUBLISHERS = (
    Publisher(
        "Sensor.Community",
        ("sensorid", "sensortype", "location", "timestamp", "p[012]|temperature|humidity"),
        roles={"housing": ("location",)},
        quantities={"pm10": ("p1",), "pm25": ("p2",), "pm1": ("p0",)}
        | dict.fromkeys(COUNT_SIZES, ()),  # Its N columns count particles below a size.
        timezone="UTC",
        fixed_timezone=True,
    ),
    Publisher(
        "Sensor.Community device log",
        ("time", "sdsp1", "sdsp2"),
        quantities={"pm10": ("sdsp1",), "pm25": ("sdsp2",)},
    ),
    Publisher(
        "PurpleAir",
        (
            "utcdatetime|time.stamp|createdat",
            "firmwarever|sensorindex|pm(1|25|10)(atm|cf1|alt)[ab]?",
        ),
        roles={"sensor": ("sensorindex", "macaddress", *ROLE_PATTERNS["sensor"])},
        quantities={
            **{
                f"pm{size}{suffix}": (f"pm{size}atm{channel}", f"pm{size}{channel}")
                for size in MASS_SIZES
                for suffix, channel in _CHANNELS.items()
            },
            **{
                name + suffix: (f"(p{size}um|{size}umcount){channel}",)
                for name, size in COUNT_SIZES.items()
                for suffix, channel in _CHANNELS.items()
            },
            "humidity": ("(current)?humidity[ab]?",),
            "temperature": ("currenttemp|temperature[ab]?",),
        },
        units={"temperature": "F", "dew_point": "F"},
        file_name_patterns=(
            r"(?P<sensor>.+?) \(\w+\) \((?P<lat>-?[\d.]+) (?P<lon>-?[\d.]+)\)",
            r"(?P<sensor>.+?) (\d{4}-\d\d-\d\d|\((outside|inside|undefined)\))",
            r"(?P<sensor>\d+)(?!\d| ?[A-Za-z])",
        ),
        channel_suffix=" B$",
        optional_column="gas",
    ),
    Publisher("PurpleAir chart", ("datetime", "average", ".+ a"), channel_suffix=" [AB]$"),
    Publisher(
        "AirGradient",
        ("locationid", "utcdatetime", "ofaggregatedrecords|placeopen"),
        quantities={
            name: (f"{name}raw", *QUANTITY_PATTERNS[name])
            for name in ("pm1", "pm25", "pm10", "humidity", "temperature")
        }
        | {"n0_3": ("03.?mparticlecount",)},
    ),
    Publisher(
        "Clarity",
        ("datasourceid", ".*conc(mass)?(1hourmean|individual).*"),
        roles={"sensor": ("datasourceid",)},
        quantities={
            name: tuple(f"{prefix}{_CLARITY_PERIOD}{kind}" for kind in ("(value)?", "raw"))
            for name, prefix in {
                **{f"pm{size}": f"pm{size}concmass" for size in MASS_SIZES},
                "no2": "no2conc",
                "humidity": "relhumidinternal",
                "temperature": "temperatureinternal",
            }.items()
        },
        units={"no2": "ppb"},
    ),
    Publisher(
        "OpenAQ",
        ("locationid", "parameter", "value"),
        roles={"sensor": ("locationid",)},
        stamps="end",
        negative_noise=True,
    ),
    Publisher(
        "Taiwan EPA",
        ("測站", "測項"),
        roles={"parameter": ("測項",)},
        units=_UNITS_PPB,
        timezone="Asia/Taipei",
        invalid_value="[#*xA]$",
        negative_noise=True,
    ),
    Publisher(
        "Taiwan EPA open data",
        ("sitename", "monitordate|datacreationdate|publishtime"),
        roles={
            "sensor": ("sitename",),
            "time": ("monitordate|datacreationdate|publishtime",),
            "parameter": ("itemengname",),
            "unit": ("itemunit",),
        },
        units=_UNITS_PPB,
        timezone="Asia/Taipei",
        invalid_value="[#*xA]$",
        negative_noise=True,
    ),
    Publisher(
        "Turkey's national network",
        ("tarih",),
        roles={"sensor": ("istasyon(adi)?", "sehir|il", *ROLE_PATTERNS["sensor"])},
        quantities={"temperature": ("havasicakligi",), "humidity": ("bagilnem",)},
        timezone="Europe/Istanbul",
        date_order="dmy",
    ),
    Publisher(
        "US EPA",
        ("siteid|sitenum", "poc|unitsofmeasure"),
        roles={
            "sensor": ("siteid", "statecode|countycode|sitenum"),
            "parameter": ("parametercode",),
            "value": ("samplemeasurement", "arithmeticmean"),
        },
        quantities=_add_patterns(
            pm25="dailymeanpm25concentration|88101|88502",
            pm10="dailymeanpm10concentration|81102",
            o3="dailymax8hourozoneconcentration|44201",
            so2="dailymax1hourso2concentration|42401",
            no2="dailymax1hourno2concentration|42602",
            co="dailymax8hourcoconcentration|42101",
            no="42601",
            nox="42603",
            temperature="62101",
            humidity="62201",
        ),
        stamps="start",
        date_order="mdy",
        negative_noise=True,
    ),
    Publisher(
        "AirNow",
        ("site", "param(eter)?", "qc(name|code)"),
        roles={"value": ("rawconc", "value"), "unit": ("(conc)?unit",)},
        date_order="mdy",
        invalid_status="[4-9]",
        negative_noise=True,
    ),
    Publisher(
        "AirNow hourly observations",
        ("aqsid", "validdate", "validtime"),
        roles={"sensor": ("aqsid",), "date": ("validdate",), "time": ("validtime",)},
        timezone="UTC",
        fixed_timezone=True,
        stamps="start",
        date_order="mdy",
        negative_noise=True,
    ),
    Publisher(
        "European Environment Agency",
        ("samplingpoint", "validity"),
        roles={
            "sensor": ("airqualitystationeoicode", "airqualitystation", "samplingpoint"),
            "time": ("datetimebegin", "start"),
            "parameter": ("(air)?pollutant",),
            "period": ("averagingtime|aggtype",),
        },
        quantities=_add_patterns(
            pm25="6001", pm10="5", so2="1", o3="7", no2="8", nox="9|noxasno2", co="10", no="38"
        ),
        timezone="Etc/GMT-1",
        stamps="start",
        negative_noise=True,
    ),
    Publisher(
        "UK-AIR",
        ("date", "status", ".*hourlymeasured|.*gmthourending.*"),
        units=_UNITS_MASS,
        timezone="UTC",
        fixed_timezone=True,
        stamps="end",
        date_order="dmy",
        invalid_status="S( .*)?",
        negative_noise=True,
    ),
    Publisher(
        "GIOŚ",
        ("kodstacji",),
        roles={"time": ("kodstacji",)},
        units=_UNITS_MASS,
        timezone="Etc/GMT-1",
        fixed_timezone=True,
        stamps="end",
        negative_noise=True,
    ),
    Publisher(
        "CPCB",
        ("fromdate", "todate"),
        quantities=_add_patterns(temperature="at"),
        units={**_UNITS_MASS, "nox": "ppb"},
        timezone="Asia/Kolkata",
        stamps="start",
        date_order="dmy",
    ),
    Publisher(
        "CNEMC",
        ("timepoint|hour", "positionname|type", r"stationcode|\d{4}a|北京|东四"),
        roles={"time": ("timepoint",), "parameter": ("type",)},
        units=_UNITS_MASS,
        timezone="Asia/Shanghai",
        stamps="end",
    ),
    Publisher(
        "AirKorea",
        ("측정소코드|측정소명", "측정일시"),
        roles={"sensor": ("측정소코드", "측정소명"), "time": ("측정일시",)},
        units=dict.fromkeys(GASES, "ppm"),
        timezone="Asia/Seoul",
        stamps="end",
    ),
    Publisher(
        "Beijing multi-site",
        ("year", "month", "day", "hour", "station", "wspm|dewp"),
        quantities={"no": ()},  # Its No column numbers the rows.
        units={**dict.fromkeys(GASES, "ug/m3"), "wind_speed": "m/s"},
        timezone="Asia/Shanghai",
    ),
    Publisher(
        "Home Assistant",
        ("entityid", "state", "last(changed|updated)"),
        roles={
            "series": ("entityid",),
            "value": ("state",),
            "time": ("lastchanged", "lastupdated"),
            "attributes": ("attributes|sharedattrs",),
        },
        varying_units=(*GASES, "wind_speed", "temperature", "dew_point", "precipitation"),
        sensor_affix=r"^sensor\.",
    ),
    Publisher(
        "InfluxDB",
        ("name|_measurement|_field", f"tags|_time|{NANOSECOND_TIMES}"),
        roles={"sensor": ROLE_PATTERNS["sensor"][:3], "ignored": ("result|table|start|stop",)},
        timezone="UTC",
        fixed_timezone=True,
        sensor_affix="[^,=]+=",
        tag_columns=True,
    ),
    Publisher(
        "PyPMS",
        ("time", "raw01", "raw25"),
        quantities={"pm1_cf1": ("raw01",), "pm25_cf1": ("raw25",), "pm10_cf1": ("raw10",)},
        units=dict.fromkeys(COUNT_SIZES, "/cm3"),
    ),
)


def find_publisher(cells: Collection[str]) -> Publisher:
    """Return the first publisher whose signature matches `cells`, lower-cased or as keys."""
    lines = "\n".join(cells)
    for publisher in PUBLISHERS:
        patterns = (compile_key_pattern(f"(?m)^(?:{each})$") for each in publisher.signature)
        if all(pattern.search(lines) for pattern in patterns):
            return publisher
    return UNKNOWN_PUBLISHER
