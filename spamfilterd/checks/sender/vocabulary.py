"""The word lists that the sender's signs go by, all in lower case."""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Names that phishing and prize scams borrow, without their spaces. No person is called so.
BRANDS = word_set("""
    microsoft microsoft365 office365 onedrive sharepoint windowsdefender hotmail google gmail
    googledrive icloud itunes appleid applepay amazon primevideo paypal ebay netflix spotify
    disneyplus hulu paramount siriusxm facebook instagram whatsapp linkedin tiktok twitter yahoo
    aol dropbox docusign wetransfer adobe intuit quickbooks xero mcafee lifelock geeksquad
    kaspersky totalav bitdefender cpanel roundcube zimbra godaddy namecheap ionos ovh ovhcloud
    bluehost hostinger sendgrid mailchimp webex airbnb alibaba aliexpress temu shein rakuten
    mercadolivre mercadolibre mercadopago allegro
    dhl fedex usps dpd gls evri tnt maersk royalmail canadapost australiapost auspost postnl
    bpost deutschepost laposte chronopost colissimo correos correios postnord swisspost inpost
    posteitaliane japanpost sagawa yamato sfexpress
    wellsfargo bankofamerica citibank capitalone americanexpress amex usaa navyfederal pnc truist
    tdbank usbank jpmorgan suntrust schwab mastercard westernunion moneygram venmo zelle cashapp
    hsbc barclays natwest lloyds santander tsb revolut scotiabank desjardins interac cibc rbc
    commbank westpac nedbank absa standardbank sparkasse volksbank commerzbank postbank deutschebank
    comdirect targobank dkb raiffeisen klarna rabobank abnamro belfius digid mijnoverheid
    creditagricole societegenerale bnpparibas banquepostale ameli caixabank bbva bankinter
    intesasanpaolo unicredit bradesco livelo itau bancodobrasil nubank serasa receitafederal detran
    smbc mufg mizuho jcb aeon
    coinbase binance metamask trustwallet trezor opensea bitvavo kucoin uniswap bybit robinhood
    irs hmrc dvla mygov ezpass belastingdienst agenciatributaria
    walmart costco samsclub homedepot lowes kohls macys bestbuy walgreens cvs kroger harborfreight
    acehardware tractorsupply omahasteaks dewalt makita stanleytools oralb tupperware lidl aldi
    rewe edeka rossmann mediamarkt decathlon ikea tesco carrefour adac aarp bluecross
    unitedhealthcare statefarm verizon xfinity comcast tmobile telekom vodafone telstra swisscom
    southwestairlines deltaairlines americanairlines cnn foxnews
""")
# These are also ordinary words or surnames, so they count only among ROLE_WORDS.
AMBIGUOUS_BRANDS = word_set("""
    apple chase target orange visa discover norton ledger ripple exodus kraken blockchain meta zoom
    outlook office teams prime booking ups ing att citi hermes caixa marriott hilton telegram
""")
# Brands whose mail comes from a domain of another name, by that domain's first label.
OTHER_BRANDS_OF = {
    "microsoft": word_set(
        "office365 onedrive sharepoint windowsdefender hotmail outlook office teams"
    ),
    "apple": word_set("icloud itunes"),
    "google": word_set("gmail"),
    "amazon": word_set("primevideo prime"),
    "facebookmail": word_set("meta instagram whatsapp"),
    "aexp": word_set("americanexpress amex"),
    "intuit": word_set("quickbooks"),
    "bestbuy": word_set("geeksquad"),
    "comcast": word_set("xfinity"),
    "norton": word_set("lifelock"),
    "x": word_set("twitter"),
}
# What a department is called, in the languages that phishing mostly uses.
ROLE_WORDS = word_set("""
    account accounts admin administrator alert alerts bank banking billing card care center centre
    cloud confirmation customer delivery department dept desk domain email express help helpdesk
    id inc info it mail mailbox mailserver member message noreply notice notification notifications
    notify official online package parcel payable payment payments payroll postmaster report reward
    rewards secure security server service services shipping storage support survey system team
    update updates upgrade verification verify wallet web webmail webmaster winner com
    kundenservice kundendienst sicherheit konto atendimento suporte seguranca conta aviso soporte
    servicio seguridad cuenta klantenservice client securite compte assistenza servizio
""")
LINKING_WORDS = word_set("the and for from of to via der die und von de les del news your new")

# The local parts that web servers, printers and scheduled jobs send from.
MACHINE_WORDS = word_set("""
    www web website webmaster webform wordpress apache nginx httpd form forms contact kontakt info
    shop noreply reply donotreply mailer root cron daemon backup monitor monitoring nagios scan
    scanner printer copier mfp fax nas server
""")

# Cheap or free top-level domains under which most new names serve abuse.
ABUSED_ENDINGS = word_set("""
    accountant autos bar beauty best bid boats bond buzz cam cf cfd click club cricket cyou date
    download faith fit fun ga gdn gq hair help homes icu ink lat life link live loan lol makeup men
    ml mom monster motorcycles mov online party pics pro pw quest racing rest review run sbs science
    shop site skin space store stream su support surf tk today top trade uno vip wang webcam website
    win work world xin xyz yachts zip
""")

PAGE_EXTENSIONS = word_set("htm html shtm shtml xhtml mht mhtml svg")
PROGRAM_EXTENSIONS = word_set("""
    exe scr pif bat cmd msi js jse vbs vbe wsf hta jar lnk ps1 chm iso img vhd one xll docm xlsm
""")
ARCHIVE_EXTENSIONS = word_set("zip rar 7z ace arj cab lzh r00 r01 z")
