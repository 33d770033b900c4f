"""What insurers call their columns. Each pattern is tried against whole words of a name."""

POLICY_ID = r"^(id|no|nr|ref|#)$|id ?pol\w*|(policy|pol|contract|quote) ?(id|no|nr|num|number|ref\w*|key|#)"
ANY_ID = r"id|uuid|guid|ref|reference|key|index|row|unnamed|(customer|client|account)(id| no| number)"
PERSONAL = r"(first|last|sur|fore|full|customer) ?name|^name$|e ?mail|phone|mobile|address|vrn|vin"
EXPOSURE = (
    r"expo|exposures?|eey|evy|(earned|policy|vehicle|risk) years|(days|months|years|time) (on risk|on cover)"
)
CLAIM = r"\w*claims?\w*|n?clms?\w*|loss(es)?|incurred"
COUNT = r"n|nb|no|nr|num|number|count|cnt|#|(n|nb|num)(claim|clm)s?|(claim|clm)s?(nb|count|cnt)|^claims$"
HISTORY = r"past|prior|prev\w*|last|hist\w*|old|expiring|free|ncd|ncb|discount|bonus|years|yrs"
AVERAGE = r"average|avg|mean|sev|severity|ratio|per"
LAPSE = r"laps\w*|cancel\w*|churn\w*|renewed|retained|retention"
OUTCOME = (
    rf"{CLAIM}|{LAPSE}|^(average|amount|paid|frequency|freq)$|sev|severity|fraud|converted|target|reserves?"
)
MODELLED = (
    r"expected|exp|pred\w*|fitted|model\w*|technical|tech|pure\w*|burn\w*|ecc|risk (prem\w*|cost|price)"
)
PRICE = r"\w*premiums?|prem|gwp|nwp|gep|prices?|costs?|tariff|quoted?|enbp|ecc|^rate$"
PRICE_PART = r"margin|profit|commission|ipt|tax|fees?|loading|relativity"
OTHER_PRICE = rf"{HISTORY}|market|competitor|earned|monthly|change|diff\w*|ratio|{PRICE_PART}"
ENBP = r"enbp|(new business|nb) (price|prem\w*)"
PROPERTY = r"veh\w*|car|building\w*|house|property|home|roof|rebuild\w*|purchase|list"
QUANTITY = r"value|sum|insured|mileage|miles|income|density|rebuild\w*|purchase|weight|limit|excess"
TENURE = r"tenure|policy age|years (with|insured|held|as)|renewal (count|number|no)|renewals|seniority"
LICENCE = r"licen\w*"
PERSON = r"driv\w*|pol(icy)? ?holder|ph|insured|customer|proposer|client|owner|main"
LABEL = (
    r"post ?code|zip\w*|code|id|region|district|area|zone|territory|make|brand|occupation|type|class|channel"
)
SPLIT = r"hold ?out|(is )?test|train\w*|validation|split|fold|sample|partition|random|rand"
UK_POSTCODE = r"[a-z]{1,2}\d[a-z\d]? *\d[a-z]{2}"
CHARACTERISTICS = {
    "sex": r"sex|gender|(is )?(fe)?male",
    "race": r"ethnic\w*|race|nationality",
    "disability": r"disab\w*",
    "religion": r"religio\w*|faith",
    "sexual orientation": r"sexual orientation|sexuality",
    "pregnancy": r"pregnan\w*|maternity",
}
PERIL = (
    r"ad|od|tp[a-z]{0,3}|bi|pd|pi|ws|eow|damage|injury|bodily|third party|liab\w*|glass|windscreen|theft|fire"
    r"|flood|storm|water|freeze|subs\w*|weather|collision|hail|legal|breakdown|serv\w*"
)
STEP = r"(with|after|post|incl?) \w+|loaded|optimi[sz]\w*|discounted|capped|collared|floored|street|office"
FINAL_PRICE = r"final|charged|street|paid"
WHOLE_PRICE = r"tot|total|all|written|annual|gwp|current|^premium$"
PAYMENT = (
    r"pay(ment)? ?(method|freq\w*|plan|type|terms?)|^pay(ment)?$|pays? monthly|monthly pay\w*|instal+ments?"
)
