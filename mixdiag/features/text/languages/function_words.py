"""Each language's articles, pronouns, prepositions, conjunctions and auxiliaries, and its words of negation.

The lists hold forms as they are written. A form that is also a common noun or full verb, such as Portuguese `estado`
or `poder`, is left off, and so counts.
"""

CLOSED_CLASSES = {
    "en": """a an the this that these those some any each every either all both such other another
        many much more most few less own same
        i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
        she her hers herself it its itself they them their theirs themselves
        who whom whose which what whatever whoever when where why how there here
        am is are was were be been being have has had having do does did doing done
        can could will would shall may might
        about above across after against along among around as at before behind below beside between beyond by despite
        down during except for from in inside into of off on onto out outside over per since through throughout to
        toward towards under until up upon via with within
        and but or so yet because although though while whereas if unless whether than then
        also too very just only even again""",
    "ca": """el la els les lo un una uns unes al als del dels pel pels a amb de en per entre sobre sota fins des cap
        contra durant i o però sinó que què qui quan on com si perquè doncs mentre jo tu ell ella nosaltres vosaltres
        ells elles em et es se me te ens us li hi ho ne meu meva meus meves teu teva seu seva seus seves nostre nostra
        vostre aquest aquesta aquests aquestes aquell aquella això allò tot tota tots totes cada altre altres molt
        molts més també ja sóc és som són era eren ser està estan he has ha hem han havia haver va van""",
    "cs": """a i ale nebo že aby když protože jestli pokud než jako tak také už jen v ve na do z ze s se k ke o od po
        pro při za před nad pod mezi u já ty on ona ono my vy oni mě mi mu ho ji jí je jim jich nás nám vás si můj moje
        jeho její jejich náš svůj své svou ten ta to ti toho tom tím tento tato toto který která které kteří kdo co
        kde kdy jak proč jsem jsi jsme jste jsou byl byla bylo byli byly být bude budou by bych velmi všechny""",
    "da": """en et den det de denne dette disse jeg du han hun vi i mig dig ham hende os jer dem sig min mit mine din
        dit sin sit sine hans hendes vores deres man der som hvad hvem hvor hvordan hvorfor når da og eller men at
        fordi hvis om end så af på til fra med for ved over under efter før mod mellem hos er var være været har havde
        have haft bliver blev blive kan kunne vil ville også kun meget mere alle nogle noget her""",
    "de": """der die das den dem des ein eine einen einem einer eines dieser diese dieses diesen diesem jeder jede
        jedes jeden alle allen alles viele viel mehr andere anderen ich du er sie es wir ihr mich dich sich uns euch
        mir dir ihm ihn ihnen man mein meine meinen meiner meinem dein deine sein seine seinen seiner seinem ihre ihren
        ihrer ihrem unser unsere wer was wo wann wie warum welche welcher welches da dort hier an am auf aus bei beim
        bis durch für gegen hinter in im ins mit nach neben seit über um unter von vom vor während wegen zu zum zur
        zwischen und oder aber sondern denn dass daß weil wenn als ob obwohl damit dann so also auch nur noch schon
        sehr doch bin bist ist sind seid war waren wäre gewesen habe hast hat haben hatte hatten hätte werde wird werden
        wurde wurden würde würden worden kann können konnte könnte""",
    "el": """ο η το οι τα του της των τον την τη τους τις ένας μια μία ένα ενός μιας και κι ή αλλά όμως ότι πως που να
        θα αν όταν γιατί επειδή ενώ σε στο στον στη στην στα στους στις από με για προς κατά μετά πριν ως εγώ εσύ
        αυτός αυτή αυτό εμείς εσείς αυτοί αυτές αυτά μου σου μας σας οποίος οποία οποίο τι ποιος πού πώς είμαι είναι
        είμαστε ήταν έχω έχει έχουν είχε πολύ πιο κάθε όλα όλοι επίσης""",
    "es": """el la los las lo un una unos unas al del a ante con contra de desde durante en entre hacia hasta para por
        según sobre tras y e o u pero sino aunque porque pues que qué si como cómo cuando cuándo donde dónde mientras
        quien quién quienes cual cuál cuales yo tú él ella ello nosotros nosotras vosotros ellos ellas usted ustedes me
        te se nos os le les mí ti mi mis tu tus su sus nuestro nuestra nuestros nuestras este esta esto estos estas
        ese esa eso esos esas aquel aquella todo toda todos todas cada otro otra otros otras algún alguna algunos
        algunas mucho mucha muchos muchas más menos muy tan también ya solo así aquí allí entonces soy eres es somos
        son era eran fue fueron ser sido sea sería será estoy está estamos están estaba estaban estar he has ha hemos
        han había habían haber hay puede pueden podría""",
    "et": """ja ning ega või aga kuid et kui sest nagu siis ka veel juba ainult väga mina ma sina sa tema ta meie me
        teie te nemad nad minu mu sinu su nende oma mind teda neid mul tal see selle seda need mis mida kes keda kus
        kuidas miks kõik iga olen oled on oleme olete oli olid olla olnud oleks üle alla pärast enne vastu koos""",
    "fa": """و در به از که را با برای تا بر یا اما ولی اگر چون زیرا هم نیز این آن یک من تو او ما شما آنها ایشان خود هر
        همه چه چرا کجا است هست هستند بود بودند باشد شد شده شود می ها های ای خواهد خیلی بین روی پس""",
    "fi": """ja tai mutta että kun jos koska vaikka kuin sekä sillä niin myös vain jo vielä hyvin minä sinä hän me te
        he minun sinun hänen meidän heidän minua häntä heitä se sen sitä siitä siinä siihen ne niiden niitä tämä tämän
        tätä nämä tuo joka jonka jota jotka mikä mitä kuka missä miten miksi kaikki olen olet on olemme olette ovat oli
        olivat olla ollut olisi kanssa jälkeen ennen mukaan""",
    "fr": """le la les un une des du de au aux à dans en par pour sur sous avec chez entre vers contre depuis pendant
        avant après et ou mais donc or car que qui quoi dont où quand comme comment pourquoi si parce lorsque puis
        alors je tu il elle on nous vous ils elles me te se moi toi lui leur leurs eux y ne ce cet cette ces ceci cela
        ça celui celle ceux mon ma mes ton ta tes son sa ses notre nos votre vos quel quelle tout toute tous toutes
        chaque autre autres même quelques beaucoup plus moins très aussi ici là suis es est sommes êtes sont était
        étaient être sera serait soit ai as a avons avez ont avait avaient avoir eu aurait peut peuvent""",
    "ga": """an na agus nó ach go gur a ag ar as chun de do faoi i in le ó roimh thar trí um sa san leis den don mé tú
        sé sí muid sinn sibh siad é í iad mo ár bhur seo sin siúd cad cé conas mar má dá nuair is ba tá bhí bheith beidh
        bhfuil raibh atá agam aige aici acu air gach freisin""",
    "hi": """का के की को में से पर ने तक लिए और या लेकिन कि क्योंकि अगर तो भी ही मैं हम तुम आप वह वे यह ये उस इस उन इन उसे
        इसे उसका उसकी उसके उनके मेरा मेरी मेरे अपना अपनी अपने जो जब क्या कौन कैसे क्यों है हैं हूँ था थी थे हो होता होती होते
        रहा रही रहे गया एक कुछ सब बहुत""",
    "hu": """a az egy és vagy de hogy mert ha mint amikor pedig is csak már még nagyon én te ő mi ti ők engem őt nekem
        neki nekik maga ez ezt azt ezek azok ebben abban aki ami amely amit akik ki mit hol hogyan miért minden van
        vannak volt voltak lesz lenne vagyok meg el fel be le után előtt alatt között szerint miatt által így úgy""",
    "hy": """և եւ ու կամ բայց որ եթե քանի երբ իսկ նաև էլ ես դու նա մենք դուք նրանք իմ քո նրա մեր ձեր նրանց իր այս այդ
        այն սա դա ով ինչ որը ինչպես եմ է ենք եք են էր էին մի համար հետ մեջ վրա մասին շատ բոլոր""",
    "id": """yang dan atau tetapi tapi karena jika kalau bahwa agar supaya ketika saat sehingga di ke dari pada kepada
        dalam untuk dengan oleh tentang bagi sebagai seperti saya aku kamu anda dia ia kami kita mereka ini itu
        tersebut apa siapa mana bagaimana mengapa adalah ialah ada akan sudah telah sedang dapat bisa juga hanya sangat
        lebih semua setiap para sebuah seorang pun""",
    "it": """il lo la i gli le un uno una di a da in con su per tra fra del dello della dei degli delle al allo alla ai
        agli alle dal dalla dai dalle nel nello nella nei negli nelle sul sulla sui sulle e ed o ma però che se perché
        come quando dove mentre quindi chi cui quale quali io tu lui lei noi voi loro mi ti si ci vi ne me te li mio
        mia miei mie tuo tua suo sua suoi sue nostro nostra questo questa questi queste quello quella quelli quelle ciò
        tutto tutta tutti tutte ogni altro altra altri altre molto molti più meno anche già solo così qui sono sei è
        siamo siete era erano fu essere sia sarà sarebbe ho hai ha abbiamo hanno aveva avevano avere può possono""",
    "lt": """ir ar arba bet o kad nes jei jeigu kai kaip nors tai taip pat tik jau dar labai aš tu jis ji mes jūs jie
        jos mano tavo jo jų mūsų savo man jam jai jį ją juos tas ta šis ši kuris kuri kurie kas kur kodėl visi į iš su
        ant po prie per apie nuo iki už dėl tarp esu yra buvo būti bus būtų""",
    "nb": """en ei et den det de denne dette disse jeg du han hun vi dere meg deg ham henne oss dem seg min mitt mine
        din sin sitt sine hans hennes deres man der som hva hvem hvor hvordan hvorfor når da og eller men at å fordi
        hvis om enn så av på i til fra med for ved over under etter før mot mellom hos er var være vært har hadde ha
        hatt blir ble bli kan kunne vil ville også bare veldig mye mer alle noen noe her""",
    "nl": """de het een deze dit die dat ik jij je u hij zij ze wij we jullie mij me hem haar ons hen hun zich men mijn
        jouw zijn onze uw wie wat waar wanneer hoe waarom welke er hier daar aan bij door in met na naar om onder op
        over te tegen tot tussen uit van voor en of maar want dus omdat als dan toen terwijl ook nog al zo heel zeer
        veel meer alle elke andere ben bent is was waren geweest heb hebt heeft hebben had hadden word wordt worden
        werd werden zal zullen zou zouden kan kunnen kon""",
    "pl": """i a oraz lub albo ale lecz że bo ponieważ jeśli gdy kiedy aby żeby czy niż więc jak też także tylko już
        bardzo w we na do z ze o od po za przez przy dla nad pod przed między u ja ty on ona ono my wy oni one mnie mi
        go mu ją jej jego ich im nas nam się sobie mój moja moje swój swoje nasz ten ta to te tego tej tym tych który
        która które którzy kto co gdzie dlaczego jestem jest są był była było byli były być będzie by tak każdy""",
    "pt": """o a os as um uma uns umas ao aos à às do da dos das no na nos nas num numa pelo pela pelos pelas de em por
        para pra com contra entre sobre sob até desde após durante e ou mas porém porque pois que se como quando onde
        enquanto embora quem qual quais eu tu ele ela nós eles elas você vocês me te lhe lhes mim meu minha meus minhas
        teu tua seu sua seus suas nosso nossa nossos nossas dele dela deles delas este esta estes estas esse essa esses
        essas isto isso aquele aquela aquilo deste desta desse dessa disso neste nesta nesse nessa todo toda todos
        todas tudo cada outro outra outros outras algum alguma alguns algumas muito muita muitos muitas mais menos tão
        também já só assim aqui lá então sou é somos são era eram foi foram ser sido seja seria será estou está estamos
        estão estava estavam estar tenho tem temos têm tinha tinham ter há havia pode podem""",
    "ro": """un o unui unei niște al a ai ale cel cea cei cele și şi sau dar iar ci că să dacă deoarece când unde cum
        ca de la în pe cu din prin pentru despre după între spre sub până eu tu el ea noi voi ei ele mă te se ne vă îl
        îi le își lui lor meu mea său sa nostru acest această acesta aceasta aceste acel asta care ce cine tot toate
        toți fiecare mai foarte doar sunt ești este e suntem era erau fost fi fie am are au avea va vor ar""",
    "ru": """и а но или что чтобы если когда потому как так хотя чем то же ли бы тоже также только уже ещё еще очень в
        во на с со к ко о об от до из за по под над при про для у через между перед после я ты он она оно мы вы они
        меня мне тебя его ему её ее ей нас нам вас их им них него ней себя мой моя мои наш свой свои свою этот эта это
        эти этого этой этом тот та те того который которая которые кто где почему весь все всё всех каждый там здесь
        был была было были быть будет будут есть""",
    "sv": """en ett den det de denna detta dessa jag du han hon vi ni mig dig honom henne oss er dem sig min mitt mina
        din sin sitt sina hans hennes deras man där som vad vem var hur varför när då och eller men att eftersom om än
        så av på i till från med för vid över under efter före mot mellan hos är vara varit har hade ha haft blir blev
        bli kan kunde ska skulle också bara mycket mer alla några något här""",
    "tr": """ve veya ya ama fakat çünkü eğer ki de da ile için gibi kadar göre sonra önce diye ise bir bu şu o bunlar
        onlar bunu onu bunun onun buna ona ben sen biz siz beni bana benim senin bizim onların kendi ne kim nasıl neden
        hangi her bütün tüm bazı çok daha en mi mı mu mü idi olan olarak""",
}

NEGATIONS = {
    "en": "not no nor neither without", "ca": "no ni sense", "cs": "ne ani bez není nejsou", "da": "ikke ingen uden",
    "de": "nicht kein keine keinen keinem keiner ohne", "el": "δεν δε μη μην όχι χωρίς", "es": "no ni sin",
    "et": "ei mitte pole ilma", "fa": "نه نیست بدون", "fi": "ei en eivät eikä ilman", "fr": "pas non ni sans",
    "ga": "ní níl nach níor gan", "hi": "नहीं न मत बिना", "hu": "nem sem nincs nélkül", "hy": "ոչ չէ չի չեն առանց",
    "id": "tidak tak bukan tanpa", "it": "non no né senza", "lt": "ne nėra be", "nb": "ikke ingen uten",
    "nl": "niet geen zonder", "pl": "nie ani bez", "pt": "não nem sem", "ro": "nu nici fără", "ru": "не нет ни без",
    "sv": "inte ingen utan", "tr": "değil yok hayır",
}  # fmt: skip
