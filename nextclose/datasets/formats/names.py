"""What a column holds, going by its name in the main languages."""

import re
import unicodedata
from functools import lru_cache

CURRENCIES = (
    "usd|eur|gbp|gbx|jpy|chf|cad|aud|nzd|cny|rmb|hkd|twd|krw|inr|sgd|brl|mxn|zar|sek|nok|dkk|pln|"
    "czk|huf|rub|try|idr|thb|vnd|ils|sar|aed|usdt"
)

# Within a role, a name that comes earlier is preferred. Case, accents and spaces do not count.
VOCABULARY = {
    "date": """date tradedate tradingdate tradingday businessdate pricedate exchangedate navdate
        observationdate valuationdate effectivedate datadate dates datum fecha data dato päivämäärä
        tarih tanggal ngày дата ημερομηνία تاريخ التاريخ תאריך วันที่
        日期 交易日期 日付 年月日 날짜 일자
        handelstag séance datetime timestamp day tag jour día dt ds asof asofdate snappedat
        timeperiod period week month monat mois mes quarter year opentime timeopen gmttime localtime
        unix unixtime unixtimestamp epoch""",
    "time": "time zeit uhrzeit heure hora ora czas время 时间 時間 시간",
    "ticker": """ticker symbol stocksymbol tickersymbol tickers symbols tic tscode secid ric permno
        símbolo symbole simbolo тикер 股票代码 证券代码 代码 證券代號 銘柄コード 종목코드""",
    # Often a ticker, but as often a share class, or a name that changed over the years.
    "label": """code stock instrument security asset series isin wkn uniqueid id name company coin
        pair fund papel ativo código 名称 銘柄 종목명""",
    "adjusted close": """adjusted 수정주가 giáđiềuchỉnh
        adjcloseadjustedclosepriceadjustedforsplitsanddividendandorcapitalgaindistributions""",
    "close": """close closelast closeprice closingprice closing priceclose closevalue closingvalue
        closeindexvalue officialclose closeclosepriceadjustedforsplits pxlast prccd clspric schluss
        schlusskurs clôture coursdeclôture fermeture cierre preciodecierre preciocierre fechamento
        preçodefechamento fecho chiusura prezzodichiusura slot slotkoers slutkurs stängningskurs
        sluttkurs lukkekurs päätöskurssi zamknięcie kurszamknięcia kapanış kapanışfiyatı penutupan
        đóngcửa giáđóngcửa закрытие ценазакрытия κλείσιμο إغلاق الإغلاق שערנעילה ราคาปิด 收盘 收盘价
        收盤 收盤價 收盤指數 收市 收市價 終値 종가""",
    "last": """last lastprice lasttrade settle settlement settlementprice ltp zuletzt letzter
        letzterkurs dernier derniercours último últimoprecio laatste senaste siste viimeisin
        ostatnio şimdi son terakhir lầncuối اخرسعر ล่าสุด 현재가""",
    "price": """price prc nav navpershare netassetvalue indexvalue indexlevel kurs preis cours prix
        valeurliquidative precio preço cotação cotización prezzo koers cena fiyat harga цена курс
        שער 价格 價格 单位净值 価格 基準価額 가격""",
    "open": """open openprice openprc openingprice opening priceopen pxopen eröffnung
        eröffnungskurs eröffn erster ouverture ouv apertura abertura openingskoers öppen otwarcie
        açılış pembukaan mở откр открытие 开盘 开盘价 開盤 開盤價 開盤指數 開市 始値 시가""",
    "high": """high highprice highestprice askhi prchd pricehigh pxhigh hoch höchst
        höchstkurs tageshoch plushaut haut máximo máxima massimo hoog högst najwyższy
        max yüksek tertinggi cao макс максимум 高 最高 最高价 最高價 最高指數 高値 고가""",
    "low": """low lowprice lowestprice bidlo prcld pricelow pxlow tief tiefst tiefstkurs
        tagestief plusbas bas mínimo mínima laag lägst najniższy min düşük terendah thấp
        мин минимум 低 最低 最低价 最低價 最低指數 安値 저가""",
    "volume": """volume totalvolume pxvolume sharestraded totaltradedquantity noofshares
        numberofshares stücke stuecke stück volumen vol volumi volym wolumen wol hacim hac kl объем
        объём 成交量 交易量 成交股數 出来高 거래량""",
    "previous close": """prevclose previousclose preclose prevclosingprice previousclosingprice
        priorclose prvsclsgpric vortag 前收盘 前收盘价 昨收 昨收价 前日終値 전일종가""",
    # A running product of all splits, and a column that is 1 or 0 except on the day of a split.
    "adjustment factor": "cfacpr adjfactor adjustmentfactor adjustfactor ajexdi 复权因子",
    "split ratio": "splitratio splitfactor splitcoefficient stocksplits splits",
    "other": "bid ask mid change return vwap dividend dividends turnover prev previous ret",
}
# Before or after the name of a price or of a part of the bar.
ADJUSTED_WORDS = """adjusted adj ajustado ajustada ajustée ajusté aggiustata bereinigter bereinigt
    調整後 调整后 前复权 后复权 复权 수정"""
PRICE_ROLES = ("adjusted close", "close", "last", "price")
BAR_ROLES = ("open", "high", "low", "volume")


def fold(text: str) -> str:
    """Lower case, without accents."""
    letters = unicodedata.normalize("NFKD", text.casefold().replace("ł", "l").replace("ı", "i"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", fold(name))


_KNOWN = {
    _key(word): (role, rank)
    for role, words in VOCABULARY.items()
    for rank, word in enumerate(words.split())
}
_ADJUSTED = [_key(word) for word in ADJUSTED_WORDS.split()]


@lru_cache(maxsize=4096)
def _look_up(name: str) -> tuple[str | None, int]:
    if "%" in name:
        return None, 0
    # Decoration: "4. close", "Close (USD)", "Kurs in EUR".
    bare = re.sub(r"^\d\w?\. |[(\[].*[)\]]", "", fold(name)).strip()
    bare = re.sub(rf"[\W_]+((in|en|em) )?({CURRENCIES})$", "", bare)
    return _known(_key(name)) or _known(_key(bare)) or (None, 0)


def _known(key: str) -> tuple[str, int] | None:
    for word in _ADJUSTED:
        kind, rank = _KNOWN.get(key.removeprefix(word).removesuffix(word), ("", 0))
        if word in key and kind in PRICE_ROLES + BAR_ROLES:
            return f"adjusted {kind if kind in BAR_ROLES else 'close'}", rank
    return _KNOWN.get(key)


def role(name: str) -> str | None:
    """A key of VOCABULARY, "adjusted open" and the like, or None for a name that says nothing."""
    return _look_up(name)[0]


def with_role(names: list[str], *roles: str) -> list[str]:
    """Those of `names` that have one of `roles`, best first."""
    found = [name for name in names if role(name) in roles]
    return sorted(found, key=lambda name: (roles.index(str(role(name))), _look_up(name)[1]))


def shown(names: list[str]) -> str:
    """Text from a file, for a message."""
    text = ", ".join(map(repr, names[:40])) + (", ..." if len(names) > 40 else "")
    sound = text.isascii() and r"\x00" not in text
    return text if sound else f"{text} (if garbled, save the file as UTF-8)"


def is_ticker(text: str) -> bool:
    """Whether `text` is written like AAPL, BRK-B, ^GSPC, 7203.T or EURUSD=X."""
    return (
        re.fullmatch(r"\^?[A-Z0-9&]{1,12}([.\-=:/_ ][A-Z0-9]{1,10}){0,2}( Equity| Index)?", text)
        is not None
    )


def is_bare_ticker(name: str) -> bool:
    """Whether a heading is a ticker, and not a field in capitals such as VOLUME or OBS_VALUE."""
    return is_ticker(name) and "_" not in name and not (role(name) and len(name) > 4)


def field_and_ticker(name: str) -> tuple[str, str] | None:
    """("Close", "SPY") for `SPY.Close`, `Close_SPY` or `('Close', 'SPY')`."""
    name = re.sub(r"^\('(.*)', '(.*)'\)$", r"\1 \2", name)
    cuts = [(name[: m.start()], name[m.end() :]) for m in re.finditer(r"[ ._:|-]+", name)]
    pairs = [pair for left, right in cuts for pair in ((left, right), (right, left))]
    fits = [
        (field, ticker)
        for field, ticker in pairs
        if role(field) and is_ticker(ticker) and role(ticker) not in ("other", "price", "close")
    ]
    return max(fits, key=lambda pair: len(pair[0]), default=None)
