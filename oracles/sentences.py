"""Twenty plain sentences in each language, model-written. They have no digits or abbreviations."""

_TEXTS = {
    "en": """
The train leaves early in the morning.
She opened the window, and the room grew cold.
Where did you put my green jacket?
We walked along the river until it was dark.
My brother works at a small bakery.
Please bring some milk and a loaf of bread.
They will meet us outside the station.
What a beautiful garden you have!
He said that the road was closed.
The children are playing behind the house.
If it rains tomorrow, we can stay at home.
Nobody knew the answer to her question.
Would you like tea or coffee?
This old bridge was built from stone.
I have never seen so many birds.
After dinner, they sat by the fire.
Your letter arrived last week.
The doctor told him to rest for a few days.
How long does the journey take?
Thank you very much for your help.
""",
    "de": """
Der Zug fährt früh am Morgen ab.
Sie öffnete das Fenster, und es wurde kalt.
Wo hast du meine grüne Jacke hingelegt?
Wir gingen am Fluss entlang.
Mein Bruder arbeitet in einer kleinen Bäckerei.
Bitte bring Milch und Brot mit.
Sie warten vor dem Bahnhof auf uns.
Was für ein schöner Garten!
Er sagte, dass die Straße gesperrt sei.
Die Kinder spielen hinter dem Haus.
Wenn es morgen regnet, bleiben wir zu Hause.
Niemand wusste die Antwort auf ihre Frage.
Möchtest du Tee oder Kaffee?
Diese alte Brücke wurde aus Stein gebaut.
Ich habe noch nie so viele Vögel gesehen.
Nach dem Essen saßen sie am Feuer.
Dein Brief ist letzte Woche angekommen.
Die Ärztin riet ihm zu etwas Ruhe.
Wie lange dauert die Reise?
Vielen Dank für deine Hilfe.
""",
    "fr": """
Le train part tôt le matin.
Elle a ouvert la fenêtre, et il a fait froid.
Où as-tu mis ma veste verte ?
Nous avons marché le long de la rivière.
Mon frère travaille dans une petite boulangerie.
Apporte du lait et du pain.
Ils nous attendent devant la gare.
Quel beau jardin !
Il a dit que la route était fermée.
Les enfants jouent derrière la maison.
S'il pleut demain, nous resterons chez nous.
Personne ne connaissait la réponse.
Tu veux du thé ou du café ?
Ce vieux pont est construit en pierre.
Je n'ai jamais vu autant d'oiseaux.
Après le dîner, ils se sont assis près du feu.
Ta lettre est arrivée la semaine dernière.
Le médecin lui a conseillé de se reposer.
Combien de temps dure le voyage ?
Merci beaucoup pour ton aide.
""",
    "es": """
El tren sale temprano por la mañana.
Ella abrió la ventana, y entró el frío.
¿Dónde pusiste mi chaqueta verde?
Caminamos junto al río hasta la noche.
Mi hermano trabaja en una pequeña panadería.
Por favor, trae leche y pan.
Nos esperan delante de la estación.
¡Qué jardín tan bonito!
Dijo que la carretera estaba cerrada.
Los niños juegan detrás de la casa.
Si llueve mañana, nos quedamos en casa.
Nadie sabía la respuesta a su pregunta.
¿Quieres té o café?
Este viejo puente es de piedra.
Nunca he visto tantos pájaros.
Después de cenar, se sentaron junto al fuego.
Tu carta llegó la semana pasada.
El médico le recomendó descansar unos días.
¿Cuánto dura el viaje?
Muchas gracias por tu ayuda.
""",
    "nl": """
De trein vertrekt vroeg in de ochtend.
Ze opende het raam, en het werd koud.
Waar heb je mijn groene jas gelaten?
We liepen langs de rivier tot het donker was.
Mijn broer werkt in een kleine bakkerij.
Neem alsjeblieft melk en brood mee.
Ze wachten op ons voor het station.
Wat een mooie tuin!
Hij zei dat de weg was afgesloten.
De kinderen spelen achter het huis.
Als het morgen regent, blijven we thuis.
Niemand wist het antwoord op haar vraag.
Wil je thee of koffie?
Deze oude brug is van steen gebouwd.
Ik heb nog nooit zoveel vogels gezien.
Na het eten zaten ze bij het vuur.
Je brief is vorige week aangekomen.
De dokter raadde hem aan om te rusten.
Hoe lang duurt de reis?
Hartelijk dank voor je hulp.
""",
    "ja": """
電車は朝早く出発します。
彼女が窓を開けると、部屋は寒くなった。
私の緑のジャケットはどこですか？
暗くなるまで川に沿って歩きました。
兄は小さなパン屋で働いています。
牛乳とチーズを買ってきてください。
みんなは駅の前で待っている。
なんてきれいな庭でしょう！
彼は「道が閉まっている」と言った。
子供たちは家の裏で遊んでいます。
明日雨が降ったら、家にいましょう。
誰もその質問の答えを知らなかった。
お茶とコーヒーと、どちらがいいですか？
この古い橋は石で作られました。
こんなに多くの鳥を見たことがない。
夕食の後、ソファーでテレビを見た。
あなたの手紙は先週届きました。
医者は少し休むように言いました。
パーティーまでどのくらいかかりますか？
手伝ってくれて、本当にありがとう。
""",
    "zh": """
火车一大早就出发了。
她打开窗户，房间里变冷了。
你把我的绿色外套放在哪里了？
我们沿着河边一直走到天黑。
我哥哥在一家小面包店工作。
请带一些牛奶、鸡蛋和面包。
他们在车站外面等我们。
你的花园真漂亮！
他说：“那条路已经封了。”
孩子们在房子后面玩耍。
如果明天下雨，我们就留在家里。
没有人知道这个问题的答案。
你想喝茶还是咖啡？
这座老桥是用石头建造的。
我从来没有见过这么多鸟。
晚饭以后，他们坐在火炉旁边。
你的信上个星期到了。
医生让他休息几天；他答应了。
去银行需要多长时间？
非常感谢你女儿的帮助。
""",
}
SENTENCES = {language: text.strip().splitlines() for language, text in _TEXTS.items()}
