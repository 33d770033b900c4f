"""Where each file of `geography` is published. The user downloads them: the product opens no connection."""

PORTAL = "geoportal.statistics.gov.uk"
NOMIS = "nomisweb.co.uk/census/2021/bulk"
SCOTLAND = "scotlandscensus.gov.uk"
PUBLISHED = {
    "lookup": f"ONS's lookup from postcode to LSOA, from {PORTAL}",
    "bridge": f"ONS's 2011 to 2021 LSOA exact fit lookup, from {PORTAL}",
    "census": f"table TS021 by LSOA from {NOMIS}, or Scotland's UV201 by data zone from {SCOTLAND}",
    "shares": f"a Census table of counts by LSOA from {NOMIS}, or by data zone from {SCOTLAND}",
    "deprivation": "File 7 of the English indices of deprivation, from gov.uk",
}
