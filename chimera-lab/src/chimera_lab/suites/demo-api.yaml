# An invented API, annotated as generated descriptions tend to be.
openapi: 3.0.3
info: {title: Lending library, version: "1"}
servers: [{url: "https://library.example/v1"}]
paths:
  /books:
    get:
      operationId: search_books
      summary: Search the catalogue.
      parameters:
        - name: query
          in: query
          required: true
          schema:
            title: Query
            type: string
            description: >-
              Words to look for in the title, the author and the summary. Case and accents are
              ignored. Put a phrase in double quotes to match it exactly, and a minus sign before
              a word to leave out the books that have it.
            example: sea voyage
        - name: limit
          in: query
          schema: {title: Limit, type: integer, minimum: 1, maximum: 100, default: 20, example: 10}
      responses: {"200": {description: The books.}}
    post:
      operationId: add_book
      summary: Add a book to the catalogue.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Book"}}}
      responses: {"201": {description: The book.}}
  /books/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
    get:
      operationId: get_book
      summary: Show one book.
      responses: {"200": {description: The book.}}
    put:
      operationId: replace_book
      summary: Replace a book's record.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Book"}}}
      responses: {"200": {description: The book.}}
  /loans:
    post:
      operationId: lend_book
      summary: Lend a book to a member.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              title: Loan
              type: object
              required: [book, member]
              properties:
                book: {$ref: "#/components/schemas/Id"}
                member: {$ref: "#/components/schemas/Id"}
                due: {title: Due, type: string, format: date, example: "2030-01-31"}
      responses: {"201": {description: The loan.}}
components:
  schemas:
    Id:
      title: Id
      type: string
      description: The identifier that the library gave the record.
      example: 01J9ZK3V5T8Q2W6E4R7Y0U1I3O
    Book:
      title: Book
      type: object
      required: [title, format]
      example: {title: Moby-Dick, authors: [Herman Melville], format: paperback}
      properties:
        title: {title: Title, type: string, maxLength: 300, example: Moby-Dick}
        authors:
          title: Authors
          type: array
          items: {title: Author, type: string, example: Herman Melville}
        format:
          title: Format
          type: string
          enum: [hardback, paperback, audio]
          description: >-
            The physical form of the copy. It decides the shelf and the usual length of a loan.
            A book that the library holds in several forms has one record for each of them, and
            the records are linked by their title and authors.
