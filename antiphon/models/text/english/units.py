"""The names of currencies and units of measure."""

# Each sign or code gives the names of the unit and of its hundredth ("" if that is not said).
CURRENCIES = {
    **dict.fromkeys(("$", "USD"), ("dollar", "cent")),
    **dict.fromkeys(("£", "GBP"), ("pound", "penny")),
    **dict.fromkeys(("€", "EUR"), ("euro", "cent")),
    **dict.fromkeys(("¥", "JPY"), ("yen", "")),
    **dict.fromkeys(("₹", "INR", "Rs", "Rs."), ("rupee", "")),
    **dict.fromkeys(("C$", "CA$", "CAD"), ("Canadian dollar", "cent")),
    **dict.fromkeys(("A$", "AU$", "AUD"), ("Australian dollar", "cent")),
    **dict.fromkeys(("₿", "BTC"), ("bitcoin", "")),
    "US$": ("U-S dollar", "cent"),
    "NZ$": ("New Zealand dollar", "cent"),
    "HK$": ("Hong Kong dollar", "cent"),
    "R$": ("Brazilian real", ""),
    "CHF": ("Swiss franc", ""),
    "CNY": ("yuan", ""),
    "₩": ("won", ""),
    "₽": ("ruble", ""),
    "₺": ("lira", ""),
    "₪": ("shekel", ""),
}
SCALES = {
    **dict.fromkeys(("k", "K"), "thousand"),
    **dict.fromkeys(("m", "M", "mn", "MM"), "million"),
    **dict.fromkeys(("b", "B", "bn"), "billion"),
    **dict.fromkeys(("T", "tn"), "trillion"),
    **{word: word for word in ("thousand", "million", "billion", "trillion", "lakh", "crore")},
}

_PREFIXES = {"n": "nano", "µ": "micro", "m": "milli", "c": "centi", "k": "kilo", "K": "kilo"}
_PREFIXES |= {"M": "mega", "G": "giga", "T": "tera", "P": "peta"}


def _metric(symbol: str, name: str, prefixes: str) -> dict[str, str]:
    return {symbol: name} | {prefix + symbol: _PREFIXES[prefix] + name for prefix in prefixes}


_NAMES = {
    **_metric("m", "meter", "nµmck"),
    **_metric("g", "gram", "µmk"),
    **_metric("l", "liter", "mc"),
    **_metric("L", "liter", "m"),
    **_metric("s", "second", "nµm"),
    **_metric("Hz", "hertz", "kMG"),
    **_metric("W", "watt", "mkMG"),
    **_metric("Wh", "watt hour", "kMGT"),
    **_metric("V", "volt", "mk"),
    **_metric("Ω", "ohm", "kM"),
    **_metric("B", "byte", "kKMGTP"),
    **_metric("bps", "bit per second", "kKMG"),
    **_metric("Pa", "pascal", "kM"),
    **{"KiB": "kibibyte", "MiB": "mebibyte", "GiB": "gibibyte", "Mb": "megabit", "Gb": "gigabit"},
    **{"mA": "milliamp", "mAh": "milliamp hour", "kJ": "kilojoule", "dB": "decibel", "mcg": "microgram"},
    **{"kcal": "kilocalorie", "cal": "calorie", "dL": "deciliter", "hp": "horsepower", "px": "pixel"},
    **{"in.": "inch", "ft": "foot", "yd": "yard", "mi": "mile", "lb": "pound", "oz": "ounce"},
    **{"fl oz": "fluid ounce", "fl. oz": "fluid ounce", "gal": "gallon", "qt": "quart"},
    **{"tsp": "teaspoon", "tbsp": "tablespoon", "Tbsp": "tablespoon"},
    **{"sq ft": "square foot", "sq. ft": "square foot", "sqft": "square foot", "sq mi": "square mile"},
    **{"sq m": "square meter", "sq km": "square kilometer"},
    **{"sec": "second", "min": "minute", "h": "hour", "hr": "hour", "wk": "week", "mo": "month"},
    **{"yr": "year", "mph": "mile per hour", "kph": "kilometer per hour", "mpg": "mile per gallon"},
    **{"fps": "frame per second", "bpm": "beat per minute", "mmHg": "millimeter of mercury"},
    **{"°": "degree", "°C": "degree Celsius", "°F": "degree Fahrenheit", "°N": "degree north"},
    **{"°S": "degree south", "°E": "degree east", "°W": "degree west"},
    **{"%": "percent", "‰": "per mille", "¢": "cent"},
}
UNITS = {symbol: name for symbol, name in _NAMES.items() if symbol != "B"}  # "12B" is a seat, not bytes
UNITS |= {f"{symbol}s": UNITS[symbol] for symbol in ("lb", "kg", "sec", "min", "hr", "wk", "yr", "yd")}

_IRREGULAR_PLURALS = {"foot": "feet", "inch": "inches", "penny": "pence", "real": "reais"}
_SAME_IN_PLURAL = ("hertz", "percent", "mille", "horsepower", "yen", "yuan", "won", "bitcoin", "lira")


def plural(name: str) -> str:
    words = name.split()
    head = 0 if words[0] == "degree" or words[1:2] in (["per"], ["of"]) else -1
    if not words[head].endswith(_SAME_IN_PLURAL):
        words[head] = _IRREGULAR_PLURALS.get(words[head], words[head] + "s")
    return " ".join(words)
