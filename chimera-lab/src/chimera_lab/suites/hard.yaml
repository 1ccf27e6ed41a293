# Questions whose first answer is often wrong. The cards give methods, and cover half of them.
name: hard
tasks:
  - id: letters-1
    prompt: "How many times does the letter s occur in the word 'possessiveness'?"
    answer: 6
  - id: price-1
    prompt: "A lamp and a bulb cost 46 euros together. The lamp costs 40 euros more than the bulb. How many euros does the bulb cost?"
    answer: 3
  - id: percent-1
    prompt: "A price of 200 rises by 30 percent, and then falls by 30 percent. What is the final price?"
    answer: 182
  - id: speed-1
    prompt: "A cyclist rides up a hill at 10 km/h and down the same road at 40 km/h. What is the average speed of the round trip in km/h?"
    answer: 16
  - id: fence-1
    prompt: "A straight fence is 48 metres long, with a post every 4 metres and at both ends. How many posts has it?"
    answer: 13
  - id: weekday-1
    prompt: "Today is a Tuesday. Which day of the week is it in 100 days?"
    answer: "Thursday"
  - id: family-1
    prompt: "Mara has four brothers and two sisters, all with the same parents. How many sisters does each of her brothers have?"
    answer: 3
  - id: work-1
    prompt: "One pump fills a tank in 6 hours and another in 12 hours. How many hours do they take working together?"
    answer: 4
  - id: dice-1
    prompt: "Two fair dice are thrown, and at least one shows a six. What is the probability that both do? Give a fraction."
    answer: "1/11"
  - id: digits-1
    prompt: "How many times is the digit 7 written in the page numbers from 1 to 180?"
    answer: 38
  - id: python-1
    prompt: "What does the Python expression -7 // 2 + -7 % 3 give?"
    answer: -2
  - id: power-1
    prompt: "What is the last digit of 7 to the power 222?"
    answer: 9
  - id: letters-2
    prompt: "How many times does the letter e occur in the word 'beekeeper'?"
    answer: 5
  - id: price-2
    prompt: "A book and a pen cost 31 euros together. The book costs 25 euros more than the pen. How many euros does the book cost?"
    answer: 28
  - id: percent-2
    prompt: "After a discount of 20 percent, a coat has a price of 120. What was the price before the discount?"
    answer: 150
  - id: speed-2
    prompt: "A van drives to a town at 30 km/h and back on the same road at 60 km/h. What is the average speed of the round trip in km/h?"
    answer: 40
  - id: fence-2
    prompt: "A clock strikes 4 in 6 seconds, from the first stroke to the last. How many seconds does it take to strike 10?"
    answer: 18
  - id: weekday-2
    prompt: "Today is a Friday. Which day of the week was it 60 days ago?"
    answer: "Monday"
  - id: family-2
    prompt: "Each of a couple's five daughters has exactly one brother. How many children does the couple have?"
    answer: 6
  - id: work-2
    prompt: "Six printers print six posters in six minutes. How many minutes do 30 printers take to print 60 posters?"
    answer: 12
  - id: dice-2
    prompt: "Three fair coins are thrown, and at least one shows heads. What is the probability that all do? Give a fraction."
    answer: "1/7"
  - id: digits-2
    prompt: "How many digits are written in all the page numbers from 1 to 250?"
    answer: 642
  - id: python-2
    prompt: "What does the Python expression round(2.5) + round(3.5) + int(-1.7) give?"
    answer: 5
  - id: power-2
    prompt: "With how many zeros does 60 factorial end?"
    answer: 14
cards:
  - trigger: Counting how many times a letter occurs in a word
    do: Spell the word one letter at a time, with a running count.
    avoid: Judging from the look of the word.
    check: Count again from the other end.
    risk: A doubled letter is counted once.
    keywords: [letter, occur, word, times]
  - trigger: Two things cost a total together, and one costs more than the other
    do: Call the cheaper price x, and solve the equation.
    avoid: Subtracting the difference from the total.
    check: The prices fit both the total and the difference.
    risk: Giving the price of the wrong thing.
    keywords: [cost, together, more, euros]
  - trigger: A price changes by a percent
    do: Turn each change into a factor, and multiply or divide.
    avoid: Adding percents that have different bases.
    check: Apply the changes to your result.
    risk: Using the new price as the base.
    keywords: [price, percent, discount, rises, falls]
  - trigger: The average speed of a round trip
    do: Pick a distance, and divide the total distance by the total time.
    avoid: Taking the mean of the speeds.
    check: The result is nearer to the slower speed.
    risk: Mixing units.
    keywords: [average, speed, round, trip]
  - trigger: Finding the day of the week some days away
    do: Take the days modulo 7, and step in the right direction.
    avoid: Counting today as the first day.
    check: Step back again from the result.
    risk: Going forward for a day in the past.
    keywords: [day, week, today, days]
  - trigger: A probability given that at least one throw shows something
    do: List the equally likely outcomes that meet the condition, then count.
    avoid: Treating the known throw as a particular one.
    check: The denominator counts only the outcomes left.
    risk: Counting an outcome twice.
    keywords: [probability, fair, thrown, least]
